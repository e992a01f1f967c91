/* Who gave up on slow callbacks, and when. */
#pragma once

#include "diagnose/deadlines.h"

enum ending {
	ENDING_NONE, /* it was answered */
	ENDING_SENDER_LEFT,
	ENDING_PROXY_GAVE_UP,
	ENDING_OPEN, /* when recording ended */
	ENDING_COUNT
};

struct endings {
	struct ending_times {
		int64_t count, least_us, most_us;
	} of[ENDING_COUNT];
	int64_t hung; /* see endings_is_hung */
	struct deadlines deadlines;
};

/* This many that hang in one way are a fault, however many others passed. */
#define ENDINGS_HUNG_MIN 3

/* A recognised callback that was overdue, and unanswered, when recording ended. */
bool endings_is_hung(const struct callback *callback);

void endings_add(struct endings *endings, const struct callback *callback);
void endings_merge(struct endings *into, const struct endings *from);

/* How many were cut short, so that their times are only the least that they would have taken. */
int64_t endings_cut(const struct endings *endings);
