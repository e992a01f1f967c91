/* Links the attempts of the most recent events, across hosts, in a table of fixed size. */
#pragma once

#include "diagnose/fleet.h"

struct events;

struct events *events_new(void);
void events_free(struct events *events);

struct events_attempt {
	uint64_t key;
	int64_t at;
	struct place place, failed_at;
	enum symptom failure; /* or SYMPTOM_NONE */
	enum symptom late; /* a lateness that an earlier attempt would explain, or SYMPTOM_NONE */
	bool is_acked;	   /* and in time for the provider */
	bool is_passed_on; /* to an upstream whose records it was not joined with */
};

enum events_repeat {
	EVENTS_NO_REPEAT,
	EVENTS_DUPLICATE,
	EVENTS_UNJOINED /* a duplicate, or the same attempt as another tier saw it */
};

/*
 * 0 where the callback names no event. It also prefetches the event's place in the table, so call
 * it well before events_add.
 */
uint64_t events_key(struct events *events, const struct callback *callback);

/*
 * Charges the wait for a retry to the failure before it, in whatever order the attempts are added.
 * For a duplicate, `repeat` is the attempt that is one: this, or a later one that was added before.
 */
enum events_repeat events_add(struct events *events, struct fleet *fleet,
			      const struct events_attempt *attempt, struct events_attempt *repeat);
