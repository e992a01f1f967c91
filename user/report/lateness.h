/* How late an event was, with no credit given to a clock that is known to be wrong. */
#pragma once

#include "report/story.h"

enum lateness_origin {
	LATENESS_FROM_ARRIVAL, /* of its first attempt */
	LATENESS_FROM_SENDING,
	LATENESS_FROM_PAYMENT,
	LATENESS_ORIGIN_COUNT
};

struct lateness {
	int64_t us; /* from the origin until the attempt was done */
	enum lateness_origin origin;
	/* A wrong clock that it depends on, or NULL. The doubt is then in the event's favour. */
	const struct finding *clock;
};

/* When an event's first attempt came, and by which wrong clock if any. */
struct first_arrival {
	int64_t at;
	const struct finding *clock;
};

/* `first` is NULL where this attempt is the first. */
struct lateness lateness_of(const struct story *story, const struct record *attempt,
			    const struct first_arrival *first);

/* When a callback's request ended, or when it was handled or became visible if that was later. */
int64_t lateness_done_at(const struct callback *callback);
