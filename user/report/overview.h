/* The figures behind the HTML report, gathered in two passes and bounded memory. */
#pragma once

#include "base/percentile.h"
#include "base/zone.h"
#include "diagnose/diagnosis.h"
#include "report/scope.h"
#include "report/story.h"
#include "report/waits.h"
#include "report/worst.h"
#include "store/reader.h"

#define OVERVIEW_HOSTS_MAX 200

struct overview_sums {
	uint64_t callbacks;
	double segment_us[SEGMENT_COUNT];
};

/* One bar of the charts: the callbacks that arrived within step_us. */
struct overview_step {
	struct overview_sums sums;
	struct percentiles lag[LAG_COUNT];
};

struct overview_host {
	char name[RECORD_HOST_SIZE];
	struct overview_sums sums;
	struct percentiles total;
	uint64_t failed;
};

struct overview {
	struct diagnosis *diagnosis;
	struct story *story;
	struct worst *worst;
	struct report_scope scope;
	int64_t first_at, last_at; /* arrivals; null with no callback */
	bool has_containers;	   /* so hops are worth reading */

	struct overview_sums sums;
	struct percentiles total, segment[SEGMENT_COUNT], lag[LAG_COUNT];
	struct wait_rows waits;
	int64_t start_at, step_us;
	size_t step_count;
	struct overview_step *steps;
	size_t host_count;
	bool hosts_left_out;
	struct overview_host hosts[OVERVIEW_HOSTS_MAX];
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
 * the time that they span. The plan cuts that time into steps. Then each judged request is added.
 */
record_sink overview_survey;
void overview_plan(struct overview *overview, int64_t zone_offset_us);
record_sink overview_add;

/* The time in all segments together. */
double overview_total_us(const struct overview_sums *sums);
