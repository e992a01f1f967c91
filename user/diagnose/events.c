#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/time.h"
#include "diagnose/state.h"
#include "record/judge.h"

#define SETS 32768
#define WAYS 4

/* The latest attempt of one event. A key of 0 is a free slot. */
struct event {
	uint64_t key;
	int64_t at;
	uint16_t host;
	uint8_t failure, late;
	bool acked; /* this attempt or any other */
};

struct event_memory {
	struct event sets[SETS][WAYS];
};

struct event_memory *event_memory_new(void)
{
	return calloc(1, sizeof(struct event_memory));
}

static struct event *set_of(const struct diagnosis *diagnosis, uint64_t key)
{
	return diagnosis->events->sets[(key >> 1) % SETS];
}

uint64_t event_memory_key(const struct diagnosis *diagnosis, const struct callback *c)
{
	if (!c->event_id[0] || c->arrived_at <= 0)
		return 0;

	uint64_t key = XXH3_64bits(c->event_id, strlen(c->event_id));

	key = XXH3_64bits_withSeed(c->event_type, strlen(c->event_type), key) | 1;
	__builtin_prefetch(set_of(diagnosis, key));
	__builtin_prefetch(&set_of(diagnosis, key)[WAYS - 1].acked);
	return key;
}

/* An event that still awaits its retry outlasts the ones that are settled. */
static bool sooner_forgotten(const struct event *a, const struct event *b)
{
	bool a_waits = a->key && !a->acked, b_waits = b->key && !b->acked;

	if (a_waits != b_waits && llabs(a->at - b->at) < 86400 * SECOND_US)
		return b_waits;
	return a->at < b->at;
}

static void link_attempts(struct diagnosis *diagnosis, const struct event *earlier,
			  const struct event *later)
{
	if (later->late != SYMPTOM_NONE)
		diagnosis->hosts[later->host]->tallies[later->late].excused++;
	if (earlier->failure != SYMPTOM_NONE) {
		struct tally *tally = &diagnosis->hosts[earlier->host]->tallies[earlier->failure];

		tally->retries++;
		tally_add_duration(tally, later->at - earlier->at);
	}
}

bool event_memory_add(struct diagnosis *diagnosis, const struct callback *c,
		      const struct attempt *attempt)
{
	if (!attempt->key)
		return false;

	struct event fresh = {attempt->key,	c->arrived_at, attempt->host,
			      attempt->failure, attempt->late, judge_is_acked(c)};
	struct event *set = set_of(diagnosis, fresh.key), *victim = set;

	for (struct event *known = set; known < set + WAYS; known++) {
		if (known->key != fresh.key) {
			if (sooner_forgotten(known, victim))
				victim = known;
			continue;
		}

		bool duplicate = known->acked && fresh.acked;

		fresh.acked = known->acked = known->acked || fresh.acked;
		if (fresh.at >= known->at) {
			link_attempts(diagnosis, known, &fresh);
			*known = fresh;
		} else {
			link_attempts(diagnosis, &fresh, known);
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
