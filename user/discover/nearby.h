/* The servers that listen beside the target's ports. An idle proxy's app is likely among them. */
#pragma once

#include "discover/surveyed.h"

/* Visits the processes that hold other ports there, may be apps, and are not in the survey. */
void nearby_each(const struct target *target, const struct survey *survey,
		 void (*visit)(void *context, const struct survey_process *process), void *context);
