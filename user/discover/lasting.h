/*
 * Compares looks for unanswered requests. One look takes time, and can catch a healthy server
 * between two steps, so only what two looks find is reported.
 */
#pragma once

#include "discover/unanswered.h"

/*
 * Looks again, and keeps in `look` what both looks found. Ages grow by the time between the two,
 * which gives one to a request that had none. With `since_mono_us`, it also takes the requests that
 * came before that time and were not in `look`.
 */
void lasting_confirm(struct unanswered_look *look, const struct survey *survey,
		     int64_t since_mono_us);

/* How many at the start of the list have waited long enough to be reported. */
size_t lasting_overdue(const struct unanswered_look *look);
