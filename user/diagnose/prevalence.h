/* Whether a symptom is common enough on a host to be a finding, and how much it weighs. */
#pragma once

#include "diagnose/fleet.h"

struct prevalence {
	uint32_t tallies;   /* the host's tallies on which it is a finding, or 0 */
	struct burst burst; /* empty where the symptom is common over the whole period */
};

struct prevalence prevalence_judge(const struct host *host, enum symptom symptom);

/* Whether these failed connections are only those that any public port attracts. */
bool prevalence_are_strangers(const struct host *host, enum symptom symptom);

/* The delay that ranks a symptom. */
double prevalence_weight_us(const struct occurrences *seen, enum symptom symptom);
