/* Percentiles of callbacks, in groups: what `report` prints. */
#pragma once

#include <uthash.h>

#include "base/percentile.h"
#include "base/zone.h"
#include "record/record.h"

#define GROUPS_MAX 1000
#define GROUP_OTHER "(other)"

enum group_by {
	BY_NOTHING,
	BY_HOUR,
	BY_HOST,
	BY_PATH,
	BY_PROVIDER,
	BY_WORKER,
	BY_COUNT
};

struct grouping {
	const char *name;
	unsigned fields; /* the enum field_set that its key needs */
};

extern const struct grouping groupings[BY_COUNT];

struct group {
	int64_t count;
	int64_t hour_at; /* by hour */
	struct percentiles total, segments[SEGMENT_COUNT], lags[LAG_COUNT];
	UT_hash_handle hh;
	char key[]; /* empty where the callbacks have none */
};

/* Set `by` and `zone`, and leave the rest zero. */
struct groups {
	enum group_by by;
	const struct zone *zone;
	struct group *all, *latest;
	bool overflowed; /* keys past GROUPS_MAX went into GROUP_OTHER */
};

/* A record_sink for callbacks, whose context is the groups. */
record_sink groups_add;

/*
 * A record_sink that only leaves the commonest keys, so that a scanner's paths cannot push a real
 * one into GROUP_OTHER. Run it over the callbacks, call groups_restart, then run groups_add.
 */
record_sink groups_elect;
void groups_restart(struct groups *groups);

/* Hours in order; others by count, largest first. Drops empty groups. */
void groups_sort(struct groups *groups);
void groups_clear(struct groups *groups);

/* The start of the hour that holds `at`, by the zone's clocks. */
int64_t groups_hour_at(const struct zone *zone, int64_t at);
