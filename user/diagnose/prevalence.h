/* Whether a symptom is common enough on a host to be a finding, and how much it weighs. */
#pragma once

#include "diagnose/fleet.h"

struct prevalence {
	bool found;
	struct burst burst; /* empty where the symptom is common over the whole period */
};

struct prevalence prevalence_judge(const struct fleet *fleet, const struct host *host,
				   enum symptom symptom);

/* Whether these failed connections are only the scanners that any public port attracts. */
bool prevalence_are_scanners(const struct host *host, enum symptom symptom);

/* Whether the other hosts, of those with enough callbacks, are mostly far better off with this
 * symptom. */
bool prevalence_stands_out(const struct fleet *fleet, const struct host *host,
			   enum symptom symptom);
/* The delay that ranks a symptom. */
double prevalence_weight_us(const struct fleet *fleet, const struct occurrences *seen,
			    enum symptom symptom);
