#include "diagnose/events.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/memory.h"
#include "diagnose/event_table.h"
#include "provider/event_key.h"

_Static_assert(SYMPTOM_NONE < 1 << 6 && FLEET_HOSTS_MAX <= 1 << 9 && CHANNELS_MAX <= 1 << 5,
	       "widen struct event_slot");

struct events {
	struct event_table table;
	bool was_retry;
};

/* The attempts that share an id and a path, the latest first. They may be of several events. */
struct kin {
	struct event_slot *slots[EVENTS_KIN_MAX + 1];
	size_t count;
};

/* What the order of some kin says of each of them. */
struct links {
	const struct event_slot *next[EVENTS_KIN_MAX + 1]; /* its retry, or NULL */
	bool is_retry[EVENTS_KIN_MAX + 1];
};

struct events *events_new(size_t attempts_max)
{
	struct events *events = memory_checked(calloc(1, sizeof(*events)));

	event_table_init(&events->table, attempts_max);
	return events;
}

void events_free(struct events *events)
{
	event_table_clear(&events->table);
	free(events);
}

/* A provider sends one event to each path that it was given, and retries each by itself. */
struct event_key events_key(struct events *events, const struct callback *c)
{
	struct event_key key = provider_event_key(c);

	if (!key.id || c->arrived_at <= 0)
		return (struct event_key){0};
	key.id = XXH3_64bits_withSeed(c->path, strlen(c->path), key.id) | 1;
	event_table_prefetch(&events->table, key.id);
	return key;
}

static struct event_key key_of(const struct event_slot *slot)
{
	return (struct event_key){slot->id, slot->kind, slot->provider};
}

/* Attempts of one moment go by what they are, so that the order of reading decides nothing. */
static bool is_later(const struct fleet *fleet, const struct event_slot *a,
		     const struct event_slot *b)
{
	if (a->at != b->at)
		return a->at > b->at;

	int order = (int)a->is_acked - (int)b->is_acked;

	order = order ?: strcmp(fleet->hosts[a->host]->name, fleet->hosts[b->host]->name);
	return (order ?: (int)a->failure - (int)b->failure) > 0;
}

/* They mostly come in this order already. */
static void sort(const struct fleet *fleet, struct kin *kin)
{
	for (size_t i = 1; i < kin->count; i++) {
		struct event_slot *slot = kin->slots[i];
		size_t place = i;

		for (; place && is_later(fleet, slot, kin->slots[place - 1]); place--)
			kin->slots[place] = kin->slots[place - 1];
		kin->slots[place] = slot;
	}
}

/* Whether one may be a proxy's record of an attempt, and the other its upstream's. */
static bool may_be_one_attempt(const struct event_slot *a, const struct event_slot *b)
{
	const struct event_slot *outer = a->is_passed_on ? a : b, *inner = outer == a ? b : a;

	return a->host != b->host && a->is_passed_on != b->is_passed_on &&
	       (!outer->is_acked || inner->is_acked || outer->has_failover);
}

/* Links the kin as they are without `left_out`, which may be NULL. */
static void find_links(const struct kin *kin, const struct event_slot *left_out,
		       struct links *links)
{
	struct event_key read[EVENTS_KIN_MAX + 1], keys[EVENTS_KIN_MAX + 1];

	*links = (struct links){0};
	for (size_t i = 0; i < kin->count; i++)
		read[i] = kin->slots[i] == left_out ? (struct event_key){0} : key_of(kin->slots[i]);
	for (size_t i = 0; i < kin->count; i++) {
		keys[i] = ids_complete(read[i], read, kin->count);
		for (size_t k = i; k-- && !links->next[i];) {
			if (!ids_are_one_event(keys[i], keys[k]) ||
			    may_be_one_attempt(kin->slots[i], kin->slots[k]))
				continue;
			links->next[i] = kin->slots[k];
			links->is_retry[k] = true;
		}
	}
}

static void excuse(struct fleet *fleet, struct event_slot *slot, bool is_excused)
{
	const struct host *host = fleet->hosts[slot->host];
	int change = (int)is_excused - (int)slot->is_excused;

	slot->is_excused = is_excused;
	if (slot->late == SYMPTOM_NONE)
		return;
	host->tallies[slot->channel]->symptoms[slot->late]->excused += change;
	host_whole(host)->symptoms[slot->late]->excused += change;
}

/* Links an attempt to the next, or with a `sign` of -1 takes that back. */
static void charge(struct fleet *fleet, struct event_slot *earlier, const struct event_slot *later,
		   int sign)
{
	const struct host *host = fleet->hosts[earlier->failed_host];
	struct tally *tallies[] = {host->tallies[earlier->failed_channel], host_whole(host)};

	earlier->is_followed = sign > 0;
	for (size_t i = 0; earlier->failure != SYMPTOM_NONE && i < ARRAY_SIZE(tallies); i++) {
		struct occurrences *seen = tallies[i]->symptoms[earlier->failure];

		seen->retries += sign;
		occurrences_add_duration(seen, sign * (later->at - earlier->at));
	}
}

/* Only what `fresh` changes is charged, so a link to an attempt that was forgotten stands. */
static void relink(struct fleet *fleet, const struct kin *kin, const struct event_slot *fresh)
{
	struct links before, after;

	find_links(kin, fresh, &before);
	find_links(kin, NULL, &after);
	for (size_t i = 0; i < kin->count; i++) {
		struct event_slot *slot = kin->slots[i];

		if (before.is_retry[i] != after.is_retry[i])
			excuse(fleet, slot, after.is_retry[i]);
		if (before.next[i] == after.next[i])
			continue;
		if (before.next[i] && slot->is_followed)
			charge(fleet, slot, before.next[i], -1);
		if (after.next[i] && !slot->is_followed)
			charge(fleet, slot, after.next[i], 1);
	}
}

/* Judges `later` by an earlier attempt that was acknowledged too. True for a new duplicate. */
static bool note_repeat(struct fleet *fleet, const struct event_slot *earlier,
			struct event_slot *later)
{
	if (later->is_duplicate)
		return false;

	bool is_unjoined = may_be_one_attempt(earlier, later);

	fleet->hosts[later->host]->unjoined_repeats += (int)is_unjoined - (int)later->is_unjoined;
	later->is_unjoined = is_unjoined;
	later->is_duplicate = !is_unjoined;
	return later->is_duplicate;
}

static size_t find_repeats(struct fleet *fleet, const struct kin *kin, struct event_slot *fresh,
			   struct events_repeat repeats[EVENTS_KIN_MAX])
{
	bool is_past_fresh = false;
	size_t count = 0;

	for (size_t i = 0; i < kin->count; i++) {
		struct event_slot *other = kin->slots[i], *later = is_past_fresh ? fresh : other;

		is_past_fresh |= other == fresh;
		if (other != fresh && other->is_acked &&
		    ids_are_one_event(key_of(other), key_of(fresh)) &&
		    note_repeat(fleet, later == fresh ? other : fresh, later))
			repeats[count++] =
				(struct events_repeat){later->at, {later->host, later->channel}};
	}
	return count;
}

size_t events_add(struct events *events, struct fleet *fleet, const struct events_attempt *attempt,
		  struct events_repeat repeats[EVENTS_KIN_MAX])
{
	events->was_retry = false;
	if (!attempt->key.id)
		return 0;

	const struct event_slot slot = {
		.id = attempt->key.id,
		.at = attempt->at,
		.kind = attempt->key.kind,
		.provider = attempt->key.provider,
		.host = attempt->place.host,
		.channel = attempt->place.channel,
		.failed_host = attempt->failed_at.host,
		.failed_channel = attempt->failed_at.channel,
		.failure = attempt->failure,
		.late = attempt->late,
		.is_acked = attempt->is_acked,
		.is_passed_on = attempt->is_passed_on,
		.has_failover = attempt->has_failover,
	};
	struct event_slot *fresh = event_table_add(&events->table, &slot);
	struct kin kin;

	kin.count = event_table_find(&events->table, slot.id, kin.slots);
	if (kin.count == 1)
		return 0;
	sort(fleet, &kin);
	relink(fleet, &kin, fresh);
	events->was_retry = fresh->is_excused;

	size_t count = fresh->is_acked ? find_repeats(fleet, &kin, fresh, repeats) : 0;

	if (kin.count > EVENTS_KIN_MAX)
		event_table_remove(&events->table, kin.slots[EVENTS_KIN_MAX]);
	return count;
}

bool events_was_retry(const struct events *events)
{
	return events->was_retry;
}

bool events_was_acked(struct events *events, const struct callback *callback)
{
	struct event_key key = events_key(events, callback);
	struct kin kin;

	kin.count = key.id ? event_table_find(&events->table, key.id, kin.slots) : 0;
	for (size_t i = 0; i < kin.count; i++)
		if (kin.slots[i]->is_acked && kin.slots[i]->at < callback->arrived_at &&
		    ids_are_one_event(key_of(kin.slots[i]), key))
			return true;
	return false;
}
