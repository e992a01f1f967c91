#include "report/worst.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/memory.h"
#include "provider/event_key.h"
#include "record/judge.h"
#include "report/event.h"

#define FAILED_EVENTS_MAX 200000

/*
 * An event with an attempt that was not acknowledged. Its retries are timed from that attempt. Past
 * FAILED_EVENTS_MAX no more are remembered, and a retry is ranked by its own duration.
 */
struct failed_event {
	uint64_t hash;
	int64_t first_at;
	UT_hash_handle hh;
};

struct worst *worst_new(void)
{
	return memory_checked(calloc(1, sizeof(struct worst)));
}

void worst_free(struct worst *worst)
{
	struct failed_event *event = worst->failed_events;

	HASH_CLEAR(hh, worst->failed_events);
	while (event) {
		struct failed_event *next = event->hh.next;

		free(event);
		event = next;
	}
	free(worst);
}

static uint64_t hash_key(struct event_key key)
{
	return key.id ^ ((uint64_t)key.kind << 16 | key.provider);
}

static struct failed_event *find_failed(const struct worst *worst, struct event_key key)
{
	struct failed_event *event = NULL;
	uint64_t hash = hash_key(key);

	HASH_FIND_BYHASHVALUE(hh, worst->failed_events, &hash, sizeof(hash), (unsigned)(hash >> 32),
			      event);
	return event;
}

/* The first failure that may be the event's, read or not; else INT64_MAX. */
static int64_t first_failure_at(const struct worst *worst, struct event_key key)
{
	const struct event_key keys[] = {
		key, {key.id, key.kind, 0}, {key.id, 0, key.provider}, {key.id, 0, 0}};
	int64_t at = INT64_MAX;

	for (size_t i = 0; key.id && i < ARRAY_SIZE(keys); i++) {
		const struct failed_event *event = find_failed(worst, keys[i]);

		at = event ? MIN(at, event->first_at) : at;
	}
	return at;
}

static void note_failure(struct worst *worst, const struct callback *callback)
{
	struct event_key key = provider_event_key(callback);
	struct failed_event *event = find_failed(worst, key);

	if (event) {
		event->first_at = MIN(event->first_at, callback->arrived_at);
		return;
	}
	if (!key.id || HASH_COUNT(worst->failed_events) == FAILED_EVENTS_MAX)
		return;
	event = memory_checked(calloc(1, sizeof(*event)));
	event->hash = hash_key(key);
	event->first_at = callback->arrived_at;
	HASH_ADD_BYHASHVALUE(hh, worst->failed_events, hash, sizeof(event->hash),
			     (unsigned)(event->hash >> 32), event);
}

void worst_survey(struct worst *worst, const struct record *record)
{
	if (judge_is_failure(&record->callback))
		note_failure(worst, &record->callback);
}

int64_t worst_done_at(const struct callback *callback)
{
	int64_t done_at = callback->arrived_at + (callback->total_us > 0 ? callback->total_us : 0);

	if (callback->handled_at > done_at)
		done_at = callback->handled_at;
	return callback->visible_at > done_at ? callback->visible_at : done_at;
}

/* The place in `slowest` to overwrite: the same event's, a free one, or the last. */
static size_t choose_place(struct worst *worst, struct event_key key)
{
	for (size_t i = 0; i < worst->event_count; i++)
		if (ids_are_one_event(worst->slowest[i]->key, key))
			return i;
	if (worst->event_count < WORST_EVENTS) {
		worst->slowest[worst->event_count] = &worst->events[worst->event_count];
		worst->slowest[worst->event_count++]->span_us = -1;
	}
	return worst->event_count - 1;
}

/* Of two that took equally long, the earlier is listed, whichever was read first. */
static bool outranks(int64_t span_us, const struct record *record, const struct worst_event *other)
{
	return span_us != other->span_us ? span_us > other->span_us
					 : report_compare_attempts(record, other->records) < 0;
}

static void name_event(struct worst_event *event, const char *provider, const char *type,
		       const char *const ids[ID_KIND_COUNT])
{
	snprintf(event->provider, sizeof(event->provider), "%s", provider);
	snprintf(event->type, sizeof(event->type), "%s", type);
	for (int kind = 0; kind < ID_KIND_COUNT; kind++)
		snprintf(event->ids[kind], sizeof(event->ids[kind]), "%s", ids[kind]);
}

/* Moves the event at `place` up to where it belongs. */
static void promote(struct worst *worst, size_t place)
{
	struct worst_event *event = worst->slowest[place];

	for (; place && outranks(event->span_us, event->records, worst->slowest[place - 1]);
	     place--)
		worst->slowest[place] = worst->slowest[place - 1];
	worst->slowest[place] = event;
}

/* Ranks by this host's stamps alone. By the sender's, one wrong clock would fill the list. */
void worst_add(struct worst *worst, const struct record *record)
{
	const struct callback *callback = &record->callback;
	struct event_key key = provider_event_key(callback);
	int64_t failed_at = first_failure_at(worst, key);
	int64_t span_us = worst_done_at(callback) - MIN(failed_at, callback->arrived_at);

	if (worst->event_count == WORST_EVENTS &&
	    !outranks(span_us, record, worst->slowest[WORST_EVENTS - 1]))
		return;

	size_t place = choose_place(worst, key);
	struct worst_event *event = worst->slowest[place];

	if (!outranks(span_us, record, event))
		return;
	event->span_us = span_us;
	event->key = key;
	event->retried =
		ids_is_open(key) || (key.id && (failed_at != INT64_MAX || callback->attempt > 1));
	event->attempts = event->kept = 1;
	event->records[0] = *record;
	name_event(event, callback->provider, callback->event_type,
		   (const char *[]){callback->event_id, callback->payment_id, callback->order_id});
	promote(worst, place);
}

static bool is_same_record(const void *context, const struct record *attempt)
{
	return !report_compare_attempts(context, attempt);
}

/* Where `records` cannot take them all, its last place has the latest attempt. */
static void take_attempts(struct worst_event *event, const struct report_event *found)
{
	int64_t from_at = event->records[0].callback.arrived_at;
	int64_t done_at = worst_done_at(&event->records[0].callback);

	event->attempts = found->count;
	event->kept = MIN(found->count, WORST_ATTEMPTS_MAX);
	for (size_t i = 0; i < event->kept; i++)
		event->records[i] = *found->attempts[i + 1 < event->kept ? i : found->count - 1];
	/* The failure that it was ranked by may have proved to be no attempt at this event. */
	for (size_t i = 0; i < found->count; i++)
		if (judge_is_failure(&found->attempts[i]->callback))
			from_at = MIN(from_at, found->attempts[i]->callback.arrived_at);
	event->span_us = done_at - from_at;
	name_event(event, found->provider, found->type, found->ids);
}

/* Replaces the one attempt by which the event was ranked with all that the files have. */
static bool read_attempts(struct worst_event *event, struct store *store, struct store_query query)
{
	struct report_events found = {0};

	query.ids = (struct store_ids){&(struct store_id){ID_EVENT, event->ids[ID_EVENT]}, 1};

	bool good = report_events_read(&found, store, &query);

	report_events_keep(&found, is_same_record, event->records);
	if (found.count)
		take_attempts(event, found.all);
	report_events_clear(&found);
	return good;
}

/* An attempt that was refused unread is ranked by itself, so its event may be listed twice. */
static void drop_repeats(struct worst *worst)
{
	size_t kept = 0;

	for (size_t i = 0; i < worst->event_count; i++) {
		size_t same = 0;

		while (same < kept &&
		       !is_same_record(worst->slowest[same]->records, worst->slowest[i]->records))
			same++;
		if (same == kept)
			worst->slowest[kept++] = worst->slowest[i];
	}
	worst->event_count = kept;
}

bool worst_read(struct worst *worst, struct store *store, struct store_query query)
{
	for (size_t i = 0; i < worst->event_count; i++) {
		if (worst->slowest[i]->retried && !read_attempts(worst->slowest[i], store, query))
			return false;
		promote(worst, i);
	}
	drop_repeats(worst);
	return true;
}
