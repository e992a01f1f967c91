#include "diagnose/events.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"
#include "base/time.h"
#include "record/judge.h"

#define SETS 32768
#define WAYS 4

/* The latest attempt of one event. A key of 0 is a free slot. */
struct event {
	uint64_t key;
	int64_t at;
	uint16_t host;
	uint8_t failure, late; /* symptoms */
	bool acked;	       /* this attempt or any other */
};

_Static_assert(SYMPTOM_NONE <= UINT8_MAX && FLEET_HOSTS_MAX <= UINT16_MAX, "widen struct event");

struct events {
	struct event sets[SETS][WAYS];
};

struct events *events_new(void)
{
	return memory_checked(calloc(1, sizeof(struct events)));
}

void events_free(struct events *events)
{
	free(events);
}

static struct event *set_of(struct events *events, uint64_t key)
{
	return events->sets[(key >> 1) % SETS];
}

uint64_t events_key(struct events *events, const struct callback *c)
{
	if (!c->event_id[0] || c->arrived_at <= 0)
		return 0;

	uint64_t key = XXH3_64bits(c->event_id, strlen(c->event_id));

	key = XXH3_64bits_withSeed(c->event_type, strlen(c->event_type), key) | 1;
	__builtin_prefetch(set_of(events, key));
	__builtin_prefetch(&set_of(events, key)[WAYS - 1].acked);
	return key;
}

/* For up to a day, an event that still awaits its retry outlasts the acknowledged ones. */
static bool sooner_forgotten(const struct event *a, const struct event *b)
{
	bool a_waits = a->key && !a->acked, b_waits = b->key && !b->acked;

	if (a_waits != b_waits && llabs(a->at - b->at) < DAY_US)
		return b_waits;
	return a->at < b->at;
}

static void link_attempts(struct fleet *fleet, const struct event *earlier,
			  const struct event *later)
{
	if (later->late != SYMPTOM_NONE)
		fleet->hosts[later->host]->symptoms[later->late].excused++;
	if (earlier->failure != SYMPTOM_NONE) {
		struct occurrences *seen = &fleet->hosts[earlier->host]->symptoms[earlier->failure];

		seen->retries++;
		occurrences_add_duration(seen, later->at - earlier->at);
	}
}

bool events_add(struct events *events, struct fleet *fleet, const struct callback *c,
		const struct events_attempt *attempt)
{
	if (!attempt->key)
		return false;

	struct event fresh = {attempt->key,	c->arrived_at, attempt->host,
			      attempt->failure, attempt->late, judge_is_acked(c)};
	struct event *set = set_of(events, fresh.key), *victim = set;

	for (struct event *known = set; known < set + WAYS; known++) {
		if (known->key != fresh.key) {
			if (sooner_forgotten(known, victim))
				victim = known;
			continue;
		}

		bool duplicate = known->acked && fresh.acked;

		fresh.acked = known->acked = known->acked || fresh.acked;
		if (fresh.at >= known->at) {
			link_attempts(fleet, known, &fresh);
			*known = fresh;
		} else {
			link_attempts(fleet, &fresh, known);
			known->at = fresh.at;
			known->host = fresh.host;
			known->late = fresh.late;
			known->failure = SYMPTOM_NONE;
		}
		return duplicate;
	}
	*victim = fresh;
	return false;
}
