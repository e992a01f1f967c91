/* Divides the time that a callback spent in the app among what its record says of it. */
#pragma once

#include "diagnose/limits.h"

/* What kept the app from the callback altogether, in the order in which they take a segment. */
enum stall {
	STALL_PAUSED,
	STALL_THROTTLED,
	STALL_HELD,
	STALL_COUNT
};

extern const enum symptom inside_stall_symptoms[];

struct inside {
	int64_t stall_us[STALL_COUNT];	      /* taken out of the slow segments */
	int64_t rest_us[SEGMENT_COUNT];	      /* what each segment still has to answer for */
	enum symptom taken_by[SEGMENT_COUNT]; /* the stall with most of it, or SYMPTOM_NONE */
	enum symptom handler_kind;	      /* of the handler's rest */
};

void inside_divide(const struct callback *callback, const struct limits *limits,
		   struct inside *inside);

/* Where the handler's time went. The shares sum to it, or are all null if it has none. */
void inside_share_handler(const struct callback *callback, int64_t shares_us[SHARE_COUNT]);
