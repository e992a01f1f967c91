/* Which cause each common symptom proves, given the other symptoms of its host. */
#pragma once

#include "diagnose/fleet.h"

/* Gives CAUSE_HEALTHY for a symptom that is rare, or that something else explains. */
void blame_assign(const struct fleet *fleet, const struct host *host,
		  enum cause causes[SYMPTOM_COUNT]);
