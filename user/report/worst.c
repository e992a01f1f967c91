#include "report/worst.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/time.h"
#include "provider/event_key.h"
#include "record/judge.h"

struct worst *worst_new(const struct story *story, const struct diagnosis *diagnosis)
{
	struct worst *worst = memory_checked(calloc(1, sizeof(*worst)));

	worst->story = story;
	worst->diagnosis = diagnosis;
	return worst;
}

void worst_free(struct worst *worst)
{
	failures_clear(&worst->failures);
	for (size_t i = 0; i < worst->event_count; i++)
		free(worst->events[i]);
	free(worst->events);
	free(worst);
}

/* Of two that rank alike, the earlier is listed, whichever was read first. */
static bool outranks(int64_t rank, const struct record *record, const struct candidate *other)
{
	return rank != other->rank ? rank > other->rank
				   : report_compare_attempts(record, &other->record) < 0;
}

static bool has_room(const struct shortlist *list, int64_t rank, const struct record *record)
{
	return list->count < WORST_CANDIDATES ||
	       outranks(rank, record, list->best[WORST_CANDIDATES - 1]);
}

/* It takes the place of its own event, a free one, or the last. There must be room. */
static void shortlist(struct shortlist *list, int64_t rank, struct event_key key,
		      const struct record *record)
{
	size_t place = 0;

	while (place < MIN(list->count, WORST_CANDIDATES - 1) &&
	       !ids_are_one_event(list->best[place]->key, key))
		place++;
	if (place == list->count)
		list->best[list->count++] = &list->room[place];
	else if (!outranks(rank, record, list->best[place]))
		return;

	struct candidate *candidate = list->best[place];

	*candidate = (struct candidate){rank, key, *record};
	for (; place && outranks(rank, record, list->best[place - 1]); place--)
		list->best[place] = list->best[place - 1];
	list->best[place] = candidate;
}

void worst_survey(struct worst *worst, const struct record *record)
{
	const struct callback *callback = &record->callback;
	bool is_failure = judge_is_failure(callback);

	if (!is_failure && !worst->failures.all)
		return;

	struct event_key key = provider_event_key(callback);

	if (!is_failure)
		failures_meet(&worst->failures, key, callback);
	else if (key.id)
		failures_add(&worst->failures, key, callback);
}

static void add_late(struct worst *worst, struct event_key key, const struct record *record,
		     const struct failed_event *failed)
{
	int64_t late_us = lateness_of(worst->story, record, failed ? &failed->first : NULL).us;

	if (has_room(&worst->late, late_us, record) &&
	    !diagnosis_is_repeat(worst->diagnosis, &record->callback))
		shortlist(&worst->late, late_us, key, record);
}

void worst_add(struct worst *worst, const struct record *record)
{
	const struct callback *callback = &record->callback;
	struct event_key key = provider_event_key(callback);
	struct failed_event *failed = failures_meet(&worst->failures, key, callback);

	if (failed && failed->first.at == callback->arrived_at)
		failed->first.clock = story_wrong_clock(worst->story, record->host);
	if (failed ? failed->is_acked : !judge_is_unacked(callback)) {
		add_late(worst, key, record, failed);
	} else if (!key.id && judge_is_failure(callback)) {
		worst->unlinked_failures++;
		if (has_room(&worst->unlinked, -callback->arrived_at, record))
			shortlist(&worst->unlinked, -callback->arrived_at, key, record);
	}
}

static void add_outside_attempt(void *context, const struct record *record)
{
	struct worst *worst = context;
	const struct callback *callback = &record->callback;
	struct event_key key = provider_event_key(callback);

	if (!judge_is_acked(callback) || callback->arrived_at == NUMBER_NULL)
		return;

	const struct failed_event *failed = failures_meet(&worst->failures, key, callback);

	if (failed)
		add_late(worst, key, record, failed);
}

/* A retry may have come after --until, or to another container. */
static bool look_outside(struct worst *worst, struct store *store, struct store_query query)
{
	const struct failed_event **unacked;
	size_t count = failures_unacked(&worst->failures, &unacked);
	struct store_id ids[STORE_IDS_MAX];

	query.ids = (struct store_ids){ids, MIN(count, STORE_IDS_MAX)};
	for (size_t i = 0; i < query.ids.count; i++)
		ids[i] = (struct store_id){ID_EVENT, unacked[i]->event_id};
	worst->unchecked = count - query.ids.count;
	free(unacked);
	return !count || store_scan(store, &query, add_outside_attempt, worst);
}

/* An event to read, known by the key of one of its attempts. */
struct wanted {
	const char *event_id;
	struct event_key key;
	bool may_be_acked;
};

static bool has_attempt(const struct report_event *event, const struct wanted *wanted)
{
	for (size_t i = 0; i < event->count; i++)
		if (ids_are_one_event(provider_event_key(&event->attempts[i]->callback),
				      wanted->key))
			return true;
	return false;
}

/* An attempt that was refused unread has a key of its own, so its event may be wanted twice. */
static void list_event(struct worst *worst, const struct report_event *found, size_t unread,
		       bool may_be_acked)
{
	for (size_t i = 0; i < worst->event_count; i++)
		if (!report_compare_attempts(&worst->events[i]->attempts[0].record,
					     found->attempts[0]))
			return;
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	*ARRAY_PUSH(worst->events, worst->event_count) =
		worst_event_new(worst->story, found, unread, may_be_acked);
}

static void list_alone(struct worst *worst, const struct record *record)
{
	const struct callback *callback = &record->callback;
	const struct report_event event = {
		.attempts = &record,
		.count = 1,
		.ids = {callback->event_id, callback->payment_id, callback->order_id},
		.provider = callback->provider,
		.type = callback->event_type,
		.stands_alone = true};

	list_event(worst, &event, 0, false);
}

/* The query has their ids. One scan reads all, unless they have more attempts than it takes. */
// NOLINTNEXTLINE(misc-no-recursion): one level deep
static bool read_events(struct worst *worst, struct store *store, struct store_query query,
			const struct wanted *wanted)
{
	const struct store_ids ids = query.ids;
	struct report_events found = {0};
	bool good = report_events_read(&found, store, &query);

	for (size_t i = 0; good && i < ids.count; i++) {
		if (found.left_out && ids.count > 1) {
			query.ids = (struct store_ids){&ids.all[i], 1};
			good = read_events(worst, store, query, &wanted[i]);
			continue;
		}
		for (size_t k = 0; k < found.count; k++)
			if (has_attempt(&found.all[k], &wanted[i]))
				list_event(worst, &found.all[k], found.left_out,
					   wanted[i].may_be_acked);
	}
	report_events_clear(&found);
	return good;
}

static size_t choose_events(struct worst *worst,
			    struct wanted wanted[WORST_EVENTS + WORST_CANDIDATES])
{
	const struct failed_event **unacked;
	size_t count = 0;

	worst->never_acked = failures_unacked(&worst->failures, &unacked);
	for (; count < MIN(worst->never_acked - worst->unchecked, WORST_EVENTS); count++)
		wanted[count] =
			(struct wanted){unacked[count]->event_id, unacked[count]->key, false};
	free(unacked);
	for (size_t i = 0; i < worst->unlinked.count; i++)
		list_alone(worst, &worst->unlinked.best[i]->record);
	for (size_t i = 0; i < worst->late.count; i++) {
		const struct candidate *late = worst->late.best[i];

		if (late->key.id)
			wanted[count++] =
				(struct wanted){late->record.callback.event_id, late->key, true};
		else
			list_alone(worst, &late->record);
	}
	return count;
}

static int worse_first(const void *left, const void *right)
{
	const struct worst_event *a = *(struct worst_event *const *)left;
	const struct worst_event *b = *(struct worst_event *const *)right;
	int order = (int)a->fate - (int)b->fate;

	if (!order && a->fate == FATE_LATE)
		order = time_compare(&b->lateness.us, &a->lateness.us);
	return order ?: report_compare_attempts(&a->attempts[0].record, &b->attempts[0].record);
}

static void keep_worst(struct worst *worst)
{
	size_t counts[FATE_COUNT] = {0}, kept = 0;

	if (worst->event_count)
		qsort(worst->events, worst->event_count, sizeof(void *), worse_first);
	for (size_t i = 0; i < worst->event_count; i++) {
		if (counts[worst->events[i]->fate]++ < WORST_EVENTS)
			worst->events[kept++] = worst->events[i];
		else
			free(worst->events[i]);
	}
	worst->event_count = kept;
}

bool worst_read(struct worst *worst, struct store *store, struct store_query query)
{
	struct wanted wanted[WORST_EVENTS + WORST_CANDIDATES];
	struct store_id ids[ARRAY_SIZE(wanted)];
	bool has_times = query.since_at || query.until_at;

	query = (struct store_query){.judged_only = query.judged_only, .any_container = true};
	if ((has_times || store_selects_containers(store)) && !look_outside(worst, store, query))
		return false;

	size_t count = choose_events(worst, wanted);

	for (size_t i = 0; i < count; i++)
		ids[i] = (struct store_id){ID_EVENT, wanted[i].event_id};
	query.ids = (struct store_ids){ids, count};
	if (count && has_times)
		store_rejoin_tiers(store, &query);
	if (count && !read_events(worst, store, query, wanted))
		return false;
	keep_worst(worst);
	return true;
}
