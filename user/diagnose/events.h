/* Links the attempts of the most recent events, across hosts, in a table of fixed size. */
#pragma once

#include "diagnose/fleet.h"

struct events;

struct events *events_new(void);
void events_free(struct events *events);

struct events_attempt {
	uint64_t key;
	size_t host;	      /* its index in the fleet */
	enum symptom failure; /* or SYMPTOM_NONE */
	enum symptom late; /* a lateness that an earlier attempt would explain, or SYMPTOM_NONE */
};

/*
 * 0 where the callback names no event. It also prefetches the event's place in the table, so call
 * it well before events_add.
 */
uint64_t events_key(struct events *events, const struct callback *callback);

/* Returns true for a duplicate. Charges the wait for a retry to the failure before it. */
bool events_add(struct events *events, struct fleet *fleet, const struct callback *callback,
		const struct events_attempt *attempt);
