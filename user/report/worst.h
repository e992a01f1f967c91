/* Chooses the payments that fared worst: those never acknowledged, and then the latest. */
#pragma once

#include "report/failures.h"
#include "report/worst_event.h"

#define WORST_EVENTS 10 /* of each fate */
/* Some of the attempts that look latest prove to be repeats, once their events have been read. */
#define WORST_CANDIDATES (2 * WORST_EVENTS)

/* The attempts that rank highest so far, in order, and one at most for each event. */
struct shortlist {
	size_t count;
	struct candidate {
		int64_t rank;
		struct event_key key;
		struct record record;
	} * best[WORST_CANDIDATES], room[WORST_CANDIDATES];
};

struct worst {
	const struct story *story;
	const struct diagnosis *diagnosis;
	struct failures failures;
	struct shortlist late, unlinked;

	/* These are whole after worst_read. */
	struct worst_event **events; /* by fate, and the worst first */
	size_t event_count;
	uint64_t never_acked;	    /* events */
	uint64_t unchecked;	    /* of those, the ones not looked for outside the selection */
	uint64_t unlinked_failures; /* failed attempts that nothing ties to a retry */
};

/* It keeps both pointers. */
struct worst *worst_new(const struct story *story, const struct diagnosis *diagnosis);
void worst_free(struct worst *worst);

/* Each judged request is surveyed, then the story is told, and then each is added. */
void worst_survey(struct worst *worst, const struct record *record);
void worst_add(struct worst *worst, const struct record *record);
/*
 * Reads the attempts of the events that were chosen, also outside the query's times and the
 * selection's containers. Tiers are then joined only around those events, so call
 * store_rejoin_tiers before any other scan. False after the store has complained.
 */
bool worst_read(struct worst *worst, struct store *store, struct store_query query);
