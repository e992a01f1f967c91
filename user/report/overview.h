/* The figures behind the HTML report, gathered in two passes and bounded memory. */
#pragma once

#include "base/percentile.h"
#include "diagnose/diagnosis.h"

#define OVERVIEW_HOSTS_MAX 200
#define OVERVIEW_EVENTS 10
#define OVERVIEW_ATTEMPTS_MAX 8

struct overview_sums {
	uint64_t callbacks;
	double segment_us[SEGMENT_COUNT];
};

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

struct overview_event {
	int64_t span_us; /* from its first arrival to the last thing seen of it */
	bool retried;	 /* it may have attempts besides the one found so far */
	uint64_t attempts;
	size_t kept;
	/* In order of arrival. Past the limit, the first ones and the latest. */
	struct record records[OVERVIEW_ATTEMPTS_MAX];
};

struct overview {
	struct diagnosis *diagnosis;
	int64_t first_at, last_at; /* arrivals; null with no callback */
	struct failed_event *failed_events;

	struct overview_sums sums;
	struct percentiles total, segment[SEGMENT_COUNT], lag[LAG_COUNT];
	int64_t start_at, step_us;
	size_t step_count;
	struct overview_step *steps;
	size_t host_count;
	bool hosts_left_out;
	struct overview_host hosts[OVERVIEW_HOSTS_MAX];
	size_t event_count;
	struct overview_event *slowest[OVERVIEW_EVENTS]; /* worst first */
	struct overview_event events[OVERVIEW_EVENTS];
};

/* Returns NULL when out of memory. */
struct overview *overview_new(void);
void overview_free(struct overview *overview);

/* The first pass takes every record, and the second every callback. */
record_sink overview_survey;
/* Between them. Steps start on the round times of a zone this far east. False: out of memory. */
bool overview_plan(struct overview *overview, int64_t zone_offset_us);
record_sink overview_add;

/* Its context is a struct overview_event whose `attempts` and `kept` have been set to 0. */
record_sink overview_add_attempt;

/* The end of its request, or a later stamp of its handling. */
int64_t overview_done_at(const struct callback *callback);
