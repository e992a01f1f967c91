/* The figures behind the HTML report, gathered in two passes and bounded memory. */
#pragma once

#include "base/percentile.h"
#include "base/zone.h"
#include "diagnose/diagnosis.h"
#include "report/places.h"
#include "report/scope.h"
#include "report/story.h"
#include "report/waits.h"
#include "report/worst.h"
#include "store/reader.h"

/* Lags that a wrong clock or zone has bent are kept apart from the others. */
enum lag_kind {
	LAGS_SOUND,
	LAGS_BENT,
	LAG_KIND_COUNT
};

/* The callbacks that arrived in one period. */
struct overview_step {
	struct sums sums;
	struct percentiles lag[LAG_KIND_COUNT][LAG_COUNT];
};

struct overview_series {
	struct periods periods;
	struct overview_step *steps;
	int64_t *gaps_us; /* as gaps_measure gives them, for all hosts together */
};

struct overview {
	struct diagnosis *diagnosis;
	struct story *story;
	struct worst *worst;
	struct report_scope scope;
	int64_t first_at, last_at; /* arrivals; null with no callback */
	bool needs_hops;	   /* some are in a container, or on another host */

	struct sums sums;
	struct percentiles total, segment[SEGMENT_COUNT], lag[LAG_KIND_COUNT][LAG_COUNT];
	struct wait_rows waits;
	int64_t from_at, to_at; /* of the callbacks and the findings together */
	struct overview_series bars;
	/* Has periods only where a bar is longer than an hour, and there is at most a month. */
	struct overview_series hours;
	struct places places;
};

struct overview *overview_new(void);
void overview_free(struct overview *overview);

/*
 * Fills a new overview. Of `range`, only since_at and until_at count. Steps start on the round
 * times of `zone`, or of UTC for NULL. False after the store has complained.
 */
bool overview_read(struct overview *overview, struct store *store, const struct store_query *range,
		   const struct zone *zone);

/*
 * The parts of overview_read that need no store, in order. The survey takes every record, and finds
 * the time that they span. The plan cuts that time into steps. Then each judged request is added,
 * and the finish takes what the files cover.
 */
record_sink overview_survey;
void overview_plan(struct overview *overview, const struct zone *zone);
record_sink overview_add;
void overview_finish(struct overview *overview, const struct store_period *covered, size_t count);
