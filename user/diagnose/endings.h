/* Who gave up on slow callbacks, and when. */
#pragma once

#include "record/record.h"

enum ending {
	ENDING_NONE, /* it was answered in time */
	ENDING_SENDER_LEFT,
	ENDING_PROXY_GAVE_UP,
	ENDING_OPEN,	/* when recording ended */
	ENDING_OVERDUE, /* answered, after its provider's time-out */
	ENDING_COUNT
};

struct endings {
	struct ending_times {
		int64_t count, least_us, most_us;
	} of[ENDING_COUNT];
	/* Of the senders that left, by their provider's time-out where that is known. */
	int64_t left_at_timeout, left_sooner;
	int64_t timeout_us; /* the least of those providers', or 0 */
};

enum ending endings_of(const struct callback *callback);
void endings_add(struct endings *endings, const struct callback *callback);
void endings_merge(struct endings *into, const struct endings *from);

/* How many were cut short, so that their times are only the least that they would have taken. */
int64_t endings_cut(const struct endings *endings);
