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
	double bytes, bytes_done;
};

struct source {
	const char *path; /* as messages show it */
	struct shared *shared;
	off_t bytes;
	bool is_filtered; /* trace --slow left requests out of it */
	double fraction_done;
	struct period_list extents;   /* for each host, the times of its first and last record */
	struct period_list contested; /* where another file may hold the same records */
	const struct source_kind *kind;
	void *state;
};

/* Callbacks that a source can pick out without reading the others whole. */
enum subset {
	SUBSET_ALL,
	SUBSET_RECOGNISED, /* by judge_is_recognised */
	SUBSET_PASSED_ON,  /* with a `remote` or a `failover` segment */
	SUBSET_COUNT
};

/* A store_query with its defaults filled in. A source may give more records than it asks for. */
struct source_query {
	int64_t since_at, until_at;
	struct store_ids ids;
	unsigned types, fields;
	enum subset subset;
	bool later_losses;
	bool to_sort; /* a callback also needs what sorter_is_callback reads of it */
};

enum source_step {
	SOURCE_RECORD,
	SOURCE_END,
	SOURCE_FAILED
};

/* A function that fails has complained. Any number of cursors can be open at once. */
struct source_kind {
	bool keeps_types_apart; /* so a cursor takes a query for one type */
	/* Returns a cursor, or NULL. The query has to outlast it. */
	void *(*begin)(struct source *source, const struct source_query *query);
	enum source_step (*next)(void *cursor, struct record *record);
	void (*end)(void *cursor);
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
