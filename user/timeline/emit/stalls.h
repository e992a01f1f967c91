/* How much of a callback's stay the app could not run: it was paused, or out of CPU quota. */
#pragma once

#include "timeline/emit/apps.h"
#include "timeline/emit/segments.h"

/*
 * Fills paused_us, paused_by and throttled_us. Call it last: it reads what else the handler waited
 * for, and withdraws what was said of busy workers that in truth stood still.
 */
void stalls_fill(const struct apps *apps, const struct course *course, struct callback *callback);

/* The stop that the callback's app is in now, with all its workers. Its kind is 0 if there is none.
 */
struct stretch stalls_find_stop(const struct apps *apps, const struct course *course);
