/* Whether a host's clock is wrong: by NTP, by its peers, by its senders' times, or by a step. */
#pragma once

#include "diagnose/fleet.h"
#include "diagnose/host_clock.h"
#include "diagnose/verdict.h"

struct clock_opinion {
	enum cause cause; /* CAUSE_CLOCK_DRIFT, CAUSE_ZONE_MISMATCH, or CAUSE_HEALTHY for neither */
	enum confidence confidence;
	int64_t offset_us, callbacks;
	const char *source;
	const char *next; /* NULL for the cause's own */
	char evidence[DIAGNOSIS_TEXT_SIZE];
	char doubt[DIAGNOSIS_TEXT_SIZE]; /* a warning, where there is no finding */
};

void clocks_judge_offset(const struct fleet *fleet, const struct host *host,
			 struct clock_opinion *opinion);
/* Whether some sender's times are off by whole hours. */
void clocks_judge_zone(const struct host *host, struct clock_opinion *opinion);

void clocks_describe(const struct fleet *fleet, const struct host *host, struct host_clock *clock);
