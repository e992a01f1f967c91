/* Percentiles of callbacks, in groups: what `report` prints. */
#pragma once

#include "base/hash.h"
#include "base/percentile.h"
#include "base/zone.h"
#include "report/waits.h"
#include "store/reader.h"

enum group_by {
	BY_NOTHING,
	BY_HOUR,
	BY_HOST,
	BY_CONTAINER,
	BY_POD,
	BY_PATH,
	BY_PROVIDER,
	BY_WORKER,
	BY_COUNT
};

struct grouping {
	const char *name;
	unsigned fields; /* the enum field_set that its key needs */
};

extern const struct grouping groupings[];

/* The percentiles that every form of the report shows. */
#define GROUP_RANK_COUNT 4
extern const struct group_rank {
	const char *name;
	double percent;
} group_ranks[GROUP_RANK_COUNT];

struct group {
	int64_t count;
	int64_t hour_at; /* the hour's start; 0 unless grouped by hour */
	struct percentiles total, segments[SEGMENT_COUNT], lags[LAG_COUNT];
	struct wait_rows waits;
	UT_hash_handle hh;
	char key[]; /* empty where the callbacks have none */
};

/* Some groups, in the order of the output: hours by time, others by count with the largest first.
 */
struct groups {
	enum group_by by;
	struct group *all; /* never NULL; hh.next leads to the others */
};

/* The groups are valid only during the call. */
typedef void groups_sink(void *context, const struct groups *groups);

struct groups_request {
	enum group_by by;
	const struct zone *zone;    /* whose hours to use; NULL is UTC */
	int64_t since_at, until_at; /* as in a store_query */
	complaint *complain;
	int64_t *left_out; /* as in a store_query */
};

/*
 * Passes every group to `sink`: hours in several calls, others in one. Without any callback it
 * does not call `sink`. False after the store has complained.
 */
bool groups_read(struct store *store, const struct groups_request *request, groups_sink *sink,
		 void *context);
