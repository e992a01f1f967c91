#include "report/overview.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/calendar.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/time.h"
#include "provider/event_key.h"
#include "record/judge.h"
#include "record/served.h"
#include "report/event.h"

#define FAILED_EVENTS_MAX 200000
#define FINE_STEPS_MAX 72
#define STEPS_MAX (31 * 24 + 1)

/*
 * An event with an attempt that was not acknowledged. Its retries are timed from that attempt. Past
 * FAILED_EVENTS_MAX no more are remembered, and a retry is ranked by its own duration.
 */
struct failed_event {
	uint64_t hash;
	int64_t first_at;
	UT_hash_handle hh;
};

struct overview *overview_new(void)
{
	struct overview *overview = memory_checked(calloc(1, sizeof(*overview)));

	overview->first_at = overview->last_at = NUMBER_NULL;
	overview->scope = (struct report_scope){.scope = SCOPE_ALL};
	overview->diagnosis = memory_checked(diagnosis_new());
	diagnosis_set_attempts_max(overview->diagnosis, DIAGNOSIS_STORED_ATTEMPTS_MAX);
	return overview;
}

static void free_sets(struct percentiles *sets, size_t count)
{
	for (size_t i = 0; i < count; i++)
		percentiles_free(&sets[i]);
}

void overview_free(struct overview *overview)
{
	struct failed_event *event = overview->failed_events;

	HASH_CLEAR(hh, overview->failed_events);
	while (event) {
		struct failed_event *next = event->hh.next;

		free(event);
		event = next;
	}
	for (size_t i = 0; i < overview->step_count; i++)
		free_sets(overview->steps[i].lag, LAG_COUNT);
	for (size_t i = 0; i < overview->host_count; i++)
		percentiles_free(&overview->hosts[i].total);
	percentiles_free(&overview->total);
	free_sets(overview->segment, SEGMENT_COUNT);
	free_sets(overview->lag, LAG_COUNT);
	wait_rows_free(&overview->waits);
	diagnosis_free(overview->diagnosis);
	free(overview->steps);
	free(overview);
}

static uint64_t hash_key(struct event_key key)
{
	return key.id ^ ((uint64_t)key.kind << 16 | key.provider);
}

static struct failed_event *find_failed(const struct overview *overview, struct event_key key)
{
	struct failed_event *event = NULL;
	uint64_t hash = hash_key(key);

	HASH_FIND_BYHASHVALUE(hh, overview->failed_events, &hash, sizeof(hash),
			      (unsigned)(hash >> 32), event);
	return event;
}

/* The first failure that may be the event's, read or not; else INT64_MAX. */
static int64_t first_failure_at(const struct overview *overview, struct event_key key)
{
	const struct event_key keys[] = {
		key, {key.id, key.kind, 0}, {key.id, 0, key.provider}, {key.id, 0, 0}};
	int64_t at = INT64_MAX;

	for (size_t i = 0; key.id && i < ARRAY_SIZE(keys); i++) {
		const struct failed_event *event = find_failed(overview, keys[i]);

		at = event ? MIN(at, event->first_at) : at;
	}
	return at;
}

static void note_failure(struct overview *overview, const struct callback *callback)
{
	struct event_key key = provider_event_key(callback);
	struct failed_event *event = find_failed(overview, key);

	if (event) {
		event->first_at = MIN(event->first_at, callback->arrived_at);
		return;
	}
	if (!key.id || HASH_COUNT(overview->failed_events) == FAILED_EVENTS_MAX)
		return;
	event = memory_checked(calloc(1, sizeof(*event)));
	event->hash = hash_key(key);
	event->first_at = callback->arrived_at;
	HASH_ADD_BYHASHVALUE(hh, overview->failed_events, hash, sizeof(event->hash),
			     (unsigned)(event->hash >> 32), event);
}

void overview_survey(void *context, const struct record *record)
{
	struct overview *overview = context;
	const struct callback *callback = &record->callback;

	diagnosis_add(overview->diagnosis, record);
	if (record->type != RECORD_CALLBACK || callback->arrived_at == NUMBER_NULL)
		return;
	if (!scope_has(overview->scope.scope, callback)) {
		overview->scope.other_requests++;
		return;
	}
	if (overview->first_at == NUMBER_NULL || callback->arrived_at < overview->first_at)
		overview->first_at = callback->arrived_at;
	if (callback->arrived_at > overview->last_at)
		overview->last_at = callback->arrived_at;
	overview->has_containers |= *callback->container.name || *served_by(callback)->name;
	if (judge_is_failure(callback))
		note_failure(overview, callback);
}

/* A step is an hour: less for a recording of under 6 hours, and more for one of over a month. */
static int64_t choose_step_us(int64_t span_us)
{
	static const int64_t fine_s[] = {1, 2, 5, 10, 15, 30, 60, 120, 300};
	int64_t step_us = HOUR_US;

	for (size_t i = 0; i < ARRAY_SIZE(fine_s); i++)
		if (span_us < fine_s[i] * SECOND_US * FINE_STEPS_MAX)
			return fine_s[i] * SECOND_US;
	while (span_us / step_us >= STEPS_MAX)
		step_us *= step_us == HOUR_US ? 6 : 4;
	return step_us;
}

void overview_plan(struct overview *overview, int64_t zone_offset_us)
{
	if (overview->first_at == NUMBER_NULL)
		return;
	overview->step_us = choose_step_us(overview->last_at - overview->first_at);
	overview->start_at =
		calendar_floor(overview->first_at + zone_offset_us, overview->step_us) -
		zone_offset_us;
	overview->step_count = (overview->last_at - overview->start_at) / overview->step_us + 1;
	overview->steps = memory_checked(calloc(overview->step_count, sizeof(*overview->steps)));
}

double overview_total_us(const struct overview_sums *sums)
{
	double total_us = 0;

	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		total_us += sums->segment_us[i];
	return total_us;
}

static void add_to_sums(struct overview_sums *sums, const struct callback *callback)
{
	sums->callbacks++;
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		if (callback->segment_us[i] > 0)
			sums->segment_us[i] += callback->segment_us[i];
}

static void add_to_host(struct overview *overview, const struct record *record)
{
	struct overview_host *host = overview->hosts + overview->host_count;

	while (host > overview->hosts && strcmp(host[-1].name, record->host) != 0)
		host--;
	if (host > overview->hosts) {
		host--;
	} else if (overview->host_count < OVERVIEW_HOSTS_MAX) {
		host = &overview->hosts[overview->host_count++];
		memcpy(host->name, record->host, strlen(record->host));
	} else {
		overview->hosts_left_out = true;
		return;
	}
	add_to_sums(&host->sums, &record->callback);
	percentiles_add(&host->total, record->callback.total_us);
	host->failed += judge_is_failure(&record->callback);
}

int64_t overview_done_at(const struct callback *callback)
{
	int64_t done_at = callback->arrived_at + (callback->total_us > 0 ? callback->total_us : 0);

	if (callback->handled_at > done_at)
		done_at = callback->handled_at;
	return callback->visible_at > done_at ? callback->visible_at : done_at;
}

/* The place in `slowest` to overwrite: the same event's, a free one, or the last. */
static size_t choose_place(struct overview *overview, struct event_key key)
{
	for (size_t i = 0; i < overview->event_count; i++)
		if (ids_are_one_event(overview->slowest[i]->key, key))
			return i;
	if (overview->event_count < OVERVIEW_EVENTS) {
		overview->slowest[overview->event_count] = &overview->events[overview->event_count];
		overview->slowest[overview->event_count++]->span_us = -1;
	}
	return overview->event_count - 1;
}

/* Of two that took equally long, the earlier is listed, whichever was read first. */
static bool outranks(int64_t span_us, const struct record *record,
		     const struct overview_event *other)
{
	return span_us != other->span_us ? span_us > other->span_us
					 : report_compare_attempts(record, other->records) < 0;
}

static void name_event(struct overview_event *event, const char *provider, const char *type,
		       const char *const ids[ID_KIND_COUNT])
{
	snprintf(event->provider, sizeof(event->provider), "%s", provider);
	snprintf(event->type, sizeof(event->type), "%s", type);
	for (int kind = 0; kind < ID_KIND_COUNT; kind++)
		snprintf(event->ids[kind], sizeof(event->ids[kind]), "%s", ids[kind]);
}

/* Moves the event at `place` up to where it belongs. */
static void promote(struct overview *overview, size_t place)
{
	struct overview_event *event = overview->slowest[place];

	for (; place && outranks(event->span_us, event->records, overview->slowest[place - 1]);
	     place--)
		overview->slowest[place] = overview->slowest[place - 1];
	overview->slowest[place] = event;
}

/* Ranks by this host's stamps alone. By the sender's, one wrong clock would fill the list. */
static void rank(struct overview *overview, const struct record *record)
{
	const struct callback *callback = &record->callback;
	struct event_key key = provider_event_key(callback);
	int64_t failed_at = first_failure_at(overview, key);
	int64_t span_us = overview_done_at(callback) - MIN(failed_at, callback->arrived_at);

	if (overview->event_count == OVERVIEW_EVENTS &&
	    !outranks(span_us, record, overview->slowest[OVERVIEW_EVENTS - 1]))
		return;

	size_t place = choose_place(overview, key);
	struct overview_event *event = overview->slowest[place];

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
	promote(overview, place);
}

void overview_add(void *context, const struct record *record)
{
	struct overview *overview = context;
	const struct callback *callback = &record->callback;

	if (!overview->steps || callback->arrived_at < overview->first_at ||
	    callback->arrived_at > overview->last_at)
		return;

	struct overview_step *step =
		&overview->steps[(callback->arrived_at - overview->start_at) / overview->step_us];

	add_to_sums(&overview->sums, callback);
	add_to_sums(&step->sums, callback);
	percentiles_add(&overview->total, callback->total_us);
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		percentiles_add(&overview->segment[i], callback->segment_us[i]);
	for (size_t i = 0; i < LAG_COUNT; i++) {
		percentiles_add(&overview->lag[i], callback->lag_us[i]);
		percentiles_add(&step->lag[i], callback->lag_us[i]);
	}
	wait_rows_add(&overview->waits, callback);
	add_to_host(overview, record);
	rank(overview, record);
}

static bool is_same_record(const void *context, const struct record *attempt)
{
	return !report_compare_attempts(context, attempt);
}

/* Where `records` cannot take them all, its last place has the latest attempt. */
static void take_attempts(struct overview_event *event, const struct report_event *found)
{
	int64_t from_at = event->records[0].callback.arrived_at;
	int64_t done_at = overview_done_at(&event->records[0].callback);

	event->attempts = found->count;
	event->kept = MIN(found->count, OVERVIEW_ATTEMPTS_MAX);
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
static bool read_attempts(struct overview_event *event, struct store *store,
			  struct store_query query)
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
static void drop_repeats(struct overview *overview)
{
	size_t kept = 0;

	for (size_t i = 0; i < overview->event_count; i++) {
		size_t same = 0;

		while (same < kept && !is_same_record(overview->slowest[same]->records,
						      overview->slowest[i]->records))
			same++;
		if (same == kept)
			overview->slowest[kept++] = overview->slowest[i];
	}
	overview->event_count = kept;
}

static int compare_hosts(const void *a, const void *b)
{
	return strcmp(((const struct overview_host *)a)->name,
		      ((const struct overview_host *)b)->name);
}

bool overview_read(struct overview *overview, struct store *store, const struct store_query *range,
		   const struct zone *zone)
{
	struct store_query query = {
		.since_at = range->since_at, .until_at = range->until_at, .later_losses = true};

	overview->scope.scope = store_scope(store);
	diagnosis_set_scope(overview->diagnosis, overview->scope.scope);
	if (!store_scan(store, &query, overview_survey, overview))
		return false;
	if (overview->first_at == NUMBER_NULL)
		return true;
	overview_plan(overview, zone_offset_s(zone, overview->first_at) * SECOND_US);
	query.types = STORE_TYPE(RECORD_CALLBACK);
	query.fields = overview->has_containers ? FIELDS_ALL : FIELDS_ALL & ~FIELDS_HOPS;
	query.judged_only = true;
	if (!store_scan(store, &query, overview_add, overview))
		return false;
	wait_rows_sort(&overview->waits);
	qsort(overview->hosts, overview->host_count, sizeof(*overview->hosts), compare_hosts);
	for (size_t i = 0; i < overview->event_count; i++) {
		if (overview->slowest[i]->retried &&
		    !read_attempts(overview->slowest[i], store, query))
			return false;
		promote(overview, i);
	}
	drop_repeats(overview);
	return true;
}
