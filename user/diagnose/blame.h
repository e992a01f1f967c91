/* Which cause each common symptom proves, given the other symptoms of its host. */
#pragma once

#include "diagnose/prevalence.h"

struct blame {
	/* CAUSE_HEALTHY for a symptom that is rare, or that something else explains. */
	enum cause causes[SYMPTOM_COUNT];
	struct prevalence where[SYMPTOM_COUNT];
	struct set
		of_site; /* common, but in a site's own requests while callbacks could not get in */
};

void blame_assign(const struct fleet *fleet, const struct host *host, struct blame *blame);
/* The same, for a caller that has set `where` itself. */
void blame_explain(const struct fleet *fleet, const struct host *host, struct blame *blame);
