/* Links the attempts of the most recent events, across hosts, in a table of fixed size. */
#pragma once

#include "diagnose/fleet.h"
#include "record/ids.h"

/* Of one id on one path. Past this, the earliest are forgotten. */
#define EVENTS_KIN_MAX 64

struct events;

struct events *events_new(size_t attempts_max);
void events_free(struct events *events);

struct events_attempt {
	struct event_key key;
	int64_t at;
	struct place place, failed_at;
	enum symptom failure; /* or SYMPTOM_NONE */
	enum symptom late; /* a lateness that an earlier attempt would explain, or SYMPTOM_NONE */
	bool is_acked;	   /* and in time for the provider */
	bool is_passed_on; /* to an upstream whose records it was not joined with */
	bool has_failover; /* so some upstream may have refused what another then took */
};

/* An attempt that has proved to be a duplicate. */
struct events_repeat {
	int64_t at;
	struct place place;
};

/* It also prefetches the event's place in the table, so call it well before events_add. */
struct event_key events_key(struct events *events, const struct callback *callback);

/*
 * Charges the wait for a retry to the failure before it. What is charged depends on which attempts
 * were added, and not on their order. Returns how many `repeats` it filled: this attempt, or later
 * ones that were added before it.
 */
size_t events_add(struct events *events, struct fleet *fleet, const struct events_attempt *attempt,
		  struct events_repeat repeats[EVENTS_KIN_MAX]);

/* Whether the attempt that was added last follows an earlier one. */
bool events_was_retry(const struct events *events);

/* Whether an attempt at the callback's event, which came before it, was acknowledged. */
bool events_was_acked(struct events *events, const struct callback *callback);
