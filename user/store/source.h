/* One of the files of a store, whatever its kind. Private to store/. */
#pragma once

#include <sys/types.h>

#include "base/complaint.h"
#include "base/progress.h"
#include "store/query.h"
#include "store/scratch.h"

struct period_list {
	struct store_period *periods;
	size_t count;
};

/* What the files of a store share. */
struct shared {
	complaint *complain;
	struct scratch *scratch;
	struct progress progress;
	struct period_list coverage;
	off_t bytes;
};

struct source {
	const char *path; /* as messages show it */
	struct shared *shared;
	off_t bytes_before, bytes;
	struct period_list extents; /* for each host, the times of its first and last record */
	const struct source_kind *kind;
	void *state;
};

/* The query's defaults are filled in by now. A function that returns false has complained. */
struct source_kind {
	bool (*scan)(struct source *source, const struct store_query *query, record_sink *sink,
		     void *context);
	/* Lowers `at` to the first arrival that is not before `since_at`. */
	bool (*next_callback)(struct source *source, int64_t since_at, int64_t *at);
	void (*close)(struct source *source);
};

/* Each sets `kind`, even if it then fails, and adds the file's extents and coverage. */
bool source_open_database(struct source *source);
bool source_open_lines(struct source *source, int fd); /* takes the descriptor over */

void source_progress(struct source *source, double fraction);

/* The new period lasts until the next one is added. */
struct store_period *period_add(struct period_list *list, const char *host, int64_t from_at,
				int64_t to_at);
struct store_period *period_find(const struct period_list *list, const char *host);
void period_widen(struct store_period *period, int64_t at);
/* Sorts by host and time, and joins periods that touch. */
void period_merge(struct period_list *list);
