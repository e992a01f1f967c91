/* The events that had a failed attempt, and whether any other attempt acknowledged them. */
#pragma once

#include "base/hash.h"
#include "record/ids.h"
#include "report/lateness.h"

#define FAILURES_MAX 200000

struct failed_event {
	uint64_t hash;
	struct event_key key;
	struct first_arrival first; /* of its failed attempts */
	bool is_acked;
	bool is_absorbed; /* it was refused unread, and another entry has more of its key */
	UT_hash_handle hh;
	char event_id[];
};

/* Start with all zeroes. */
struct failures {
	struct failed_event *all;
	uint64_t left_out; /* failed attempts at events past FAILURES_MAX */
};

void failures_clear(struct failures *failures);

/* Takes a failed attempt whose key has an id. */
void failures_add(struct failures *failures, struct event_key key, const struct callback *callback);

/*
 * Tells the entries that may be this attempt's event about it. Returns the one with the earliest
 * failure, or NULL. An attempt may be met any number of times.
 */
struct failed_event *failures_meet(struct failures *failures, struct event_key key,
				   const struct callback *callback);

/*
 * Returns how many events were never acknowledged, and gives those that failed first, in that
 * order. The caller frees the list.
 */
size_t failures_unacked(const struct failures *failures, const struct failed_event ***list);
