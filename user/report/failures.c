#include "report/failures.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/time.h"
#include "record/judge.h"

void failures_clear(struct failures *failures)
{
	HASH_FREE_ALL(failures->all);
}

static uint64_t hash_key(struct event_key key)
{
	return key.id ^ ((uint64_t)key.kind << 16 | key.provider);
}

static struct failed_event *find(const struct failures *failures, struct event_key key)
{
	struct failed_event *event = NULL;
	uint64_t hash = hash_key(key);

	HASH_FIND_BYHASHVALUE(hh, failures->all, &hash, sizeof(hash), (unsigned)(hash >> 32),
			      event);
	return event;
}

void failures_add(struct failures *failures, struct event_key key, const struct callback *callback)
{
	struct failed_event *event = find(failures, key);
	size_t id_size = strlen(callback->event_id) + 1;

	if (event) {
		event->first.at = MIN(event->first.at, callback->arrived_at);
		return;
	}
	if (HASH_COUNT(failures->all) == FAILURES_MAX) {
		failures->left_out++;
		return;
	}
	event = memory_checked(calloc(1, sizeof(*event) + id_size));
	event->hash = hash_key(key);
	event->key = key;
	event->first.at = callback->arrived_at;
	memcpy(event->event_id, callback->event_id, id_size);
	HASH_ADD_BYHASHVALUE(hh, failures->all, hash, sizeof(event->hash),
			     (unsigned)(event->hash >> 32), event);
}

struct failed_event *failures_meet(struct failures *failures, struct event_key key,
				   const struct callback *callback)
{
	const struct event_key keys[] = {
		key, {key.id, key.kind, 0}, {key.id, 0, key.provider}, {key.id, 0, 0}};
	struct failed_event *earliest = NULL, *own = NULL;

	for (size_t i = 0; key.id && i < ARRAY_SIZE(keys); i++) {
		struct failed_event *event = find(failures, keys[i]);

		if (!event)
			continue;
		own = i ? own : event;
		event->is_acked |= judge_is_acked(callback);
		event->is_absorbed |= own && own != event;
		if (!earliest || event->first.at < earliest->first.at)
			earliest = event;
	}
	return earliest;
}

static int first_failed_first(const void *left, const void *right)
{
	const struct failed_event *a = *(const struct failed_event *const *)left;
	const struct failed_event *b = *(const struct failed_event *const *)right;

	return time_compare(&a->first.at, &b->first.at)
		       ?: (a->hash > b->hash) - (a->hash < b->hash);
}

size_t failures_unacked(const struct failures *failures, const struct failed_event ***list)
{
	size_t count = 0;

	*list = NULL;
	for (const struct failed_event *event = failures->all; event; event = event->hh.next)
		if (!event->is_acked && !event->is_absorbed)
			/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
			*ARRAY_PUSH(*list, count) = event;
	if (count)
		qsort(*list, count, sizeof(void *), first_failed_first);
	return count;
}
