#include "diagnose/events.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"

#define SETS 16384
#define WAYS 8
#define CACHE_LINE 64

/* An events_attempt, packed. A key of 0 is a free slot. */
struct slot {
	uint64_t key;
	int64_t at;
	uint64_t host : 9, channel : 5, failed_host : 9, failed_channel : 5, failure : 8, late : 8;
	uint64_t is_acked : 1, is_passed_on : 1, is_followed : 1;
};

_Static_assert(SYMPTOM_NONE < 1 << 8 && FLEET_HOSTS_MAX <= 1 << 9 && CHANNELS_MAX <= 1 << 5,
	       "widen struct slot");

struct events {
	struct slot sets[SETS][WAYS];
};

struct events *events_new(void)
{
	return memory_checked(calloc(1, sizeof(struct events)));
}

void events_free(struct events *events)
{
	free(events);
}

static struct slot *set_of(struct events *events, uint64_t key)
{
	return events->sets[(key >> 1) % SETS];
}

/* Two providers may use one id, and a provider sends one event to each path that it was given. */
uint64_t events_key(struct events *events, const struct callback *c)
{
	const char *const parts[] = {c->event_id, c->event_type, c->provider, c->path};
	uint64_t key = 0;

	if (!c->event_id[0] || c->arrived_at <= 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		key = XXH3_64bits_withSeed(parts[i], strlen(parts[i]), key);
	for (size_t at = 0; at < sizeof(events->sets[0]); at += CACHE_LINE)
		__builtin_prefetch((char *)set_of(events, key) + at);
	return key | 1;
}

/* For up to a day, an attempt that still awaits its retry outlasts the others. */
static bool sooner_forgotten(const struct slot *a, const struct slot *b)
{
	bool a_waits = a->key && !a->is_acked && !a->is_followed;
	bool b_waits = b->key && !b->is_acked && !b->is_followed;

	if (a_waits != b_waits && llabs(a->at - b->at) < DAY_US)
		return b_waits;
	return a->at < b->at;
}

static void excuse(struct fleet *fleet, const struct slot *retry)
{
	const struct host *host = fleet->hosts[retry->host];

	if (retry->late == SYMPTOM_NONE)
		return;
	host->tallies[retry->channel]->symptoms[retry->late]->excused++;
	host_whole(host)->symptoms[retry->late]->excused++;
}

/* Links an attempt to the next, or with a `sign` of -1 takes that back. */
static void charge(struct fleet *fleet, const struct slot *earlier, const struct slot *later,
		   int sign)
{
	const struct host *host = fleet->hosts[earlier->failed_host];
	struct tally *tallies[] = {host->tallies[earlier->failed_channel], host_whole(host)};

	for (size_t i = 0; earlier->failure != SYMPTOM_NONE && i < ARRAY_SIZE(tallies); i++) {
		struct occurrences *seen = tallies[i]->symptoms[earlier->failure];

		seen->retries += sign;
		occurrences_add_duration(seen, sign * (later->at - earlier->at));
	}
}

static void link_between(struct fleet *fleet, struct slot *before, struct slot *fresh,
			 const struct slot *after)
{
	if (before && after)
		charge(fleet, before, after, -1);
	else if (after)
		excuse(fleet, after);
	if (before) {
		charge(fleet, before, fresh, 1);
		excuse(fleet, fresh);
		before->is_followed = true;
	}
	if (after)
		charge(fleet, fresh, after, 1);
	fresh->is_followed = after != NULL;
}

static bool may_be_one_attempt(const struct slot *a, const struct slot *b)
{
	return a->host != b->host && a->is_passed_on != b->is_passed_on;
}

enum events_repeat events_add(struct events *events, struct fleet *fleet,
			      const struct events_attempt *attempt, struct events_attempt *repeat)
{
	if (!attempt->key)
		return EVENTS_NO_REPEAT;

	struct slot fresh = {attempt->key,
			     attempt->at,
			     attempt->place.host,
			     attempt->place.channel,
			     attempt->failed_at.host,
			     attempt->failed_at.channel,
			     attempt->failure,
			     attempt->late,
			     attempt->is_acked,
			     attempt->is_passed_on,
			     false};
	struct slot *set = set_of(events, fresh.key), *victim = set;
	struct slot *before = NULL, *after = NULL, *first_acked = NULL;
	enum events_repeat result = EVENTS_NO_REPEAT;

	for (struct slot *known = set; known < set + WAYS; known++) {
		if (sooner_forgotten(known, victim))
			victim = known;
		if (known->key != fresh.key)
			continue;
		if (may_be_one_attempt(known, &fresh)) {
			if (known->is_acked && fresh.is_acked)
				result = EVENTS_UNJOINED;
			continue;
		}
		if (known->at <= fresh.at && (!before || known->at > before->at))
			before = known;
		if (known->at > fresh.at && (!after || known->at < after->at))
			after = known;
		if (known->is_acked && (!first_acked || known->at < first_acked->at))
			first_acked = known;
	}
	link_between(fleet, before, &fresh, after);
	if (fresh.is_acked && first_acked) {
		const struct slot *later = first_acked->at > fresh.at ? first_acked : &fresh;

		*repeat = (struct events_attempt){.at = later->at,
						  .place = {later->host, later->channel}};
		result = EVENTS_DUPLICATE;
	}
	*victim = fresh;
	return result;
}
