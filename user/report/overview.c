#include "report/overview.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/calendar.h"
#include "base/memory.h"
#include "base/time.h"
#include "record/judge.h"

#define FAILED_EVENTS_MAX 200000
#define FINE_STEPS_MAX 72
#define STEPS_MAX (31 * 24 + 1)

/*
 * An event with an attempt that was not acknowledged. Its retries are timed from that attempt. Past
 * FAILED_EVENTS_MAX no more are remembered, and a retry is ranked by its own duration.
 */
struct failed_event {
	uint64_t id_hash;
	int64_t first_at;
	UT_hash_handle hh;
};

struct overview *overview_new(void)
{
	struct overview *overview = memory_checked(calloc(1, sizeof(*overview)));

	overview->first_at = overview->last_at = NUMBER_NULL;
	overview->scope = (struct report_scope){.scope = SCOPE_ALL};
	overview->diagnosis = memory_checked(diagnosis_new());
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

static uint64_t hash_id(const struct callback *callback)
{
	return XXH3_64bits(callback->event_id, strlen(callback->event_id));
}

static struct failed_event *find_failed(const struct overview *overview,
					const struct callback *callback)
{
	struct failed_event *event = NULL;

	if (*callback->event_id) {
		uint64_t hash = hash_id(callback);

		HASH_FIND_BYHASHVALUE(hh, overview->failed_events, &hash, sizeof(hash),
				      (unsigned)hash, event);
	}
	return event;
}

static void note_failure(struct overview *overview, const struct callback *callback)
{
	struct failed_event *event = find_failed(overview, callback);

	if (event) {
		if (callback->arrived_at < event->first_at)
			event->first_at = callback->arrived_at;
		return;
	}
	if (HASH_COUNT(overview->failed_events) == FAILED_EVENTS_MAX)
		return;
	event = memory_checked(calloc(1, sizeof(*event)));
	event->id_hash = hash_id(callback);
	event->first_at = callback->arrived_at;
	HASH_ADD_BYHASHVALUE(hh, overview->failed_events, id_hash, sizeof(event->id_hash),
			     (unsigned)event->id_hash, event);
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
	if (*callback->event_id && judge_is_failure(callback))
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
static size_t choose_place(struct overview *overview, const char *event_id)
{
	for (size_t i = 0; *event_id && i < overview->event_count; i++)
		if (!strcmp(overview->slowest[i]->records[0].callback.event_id, event_id))
			return i;
	if (overview->event_count < OVERVIEW_EVENTS) {
		overview->slowest[overview->event_count] = &overview->events[overview->event_count];
		overview->slowest[overview->event_count++]->span_us = -1;
	}
	return overview->event_count - 1;
}

/* Ranks by this host's stamps alone. By the sender's, one wrong clock would fill the list. */
static void rank(struct overview *overview, const struct record *record)
{
	const struct callback *callback = &record->callback;
	const struct failed_event *failed = find_failed(overview, callback);
	int64_t from_at = failed && failed->first_at < callback->arrived_at ? failed->first_at
									    : callback->arrived_at;
	int64_t span_us = overview_done_at(callback) - from_at;

	if (overview->event_count == OVERVIEW_EVENTS &&
	    span_us <= overview->slowest[OVERVIEW_EVENTS - 1]->span_us)
		return;

	size_t place = choose_place(overview, callback->event_id);
	struct overview_event *event = overview->slowest[place];

	if (span_us <= event->span_us)
		return;
	event->span_us = span_us;
	event->retried = *callback->event_id && (failed || callback->attempt > 1);
	event->attempts = event->kept = 1;
	event->records[0] = *record;
	for (; place && overview->slowest[place - 1]->span_us < span_us; place--)
		overview->slowest[place] = overview->slowest[place - 1];
	overview->slowest[place] = event;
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

/* Inserts in order of arrival. When `records` is full, its last place keeps the latest attempt. */
static void add_attempt(void *context, const struct record *record)
{
	struct overview_event *event = context;
	struct record *records = event->records;
	const size_t last = OVERVIEW_ATTEMPTS_MAX - 1;
	size_t place = 0;

	if (record->callback.arrived_at == NUMBER_NULL)
		return;
	event->attempts++;
	while (place < event->kept &&
	       records[place].callback.arrived_at <= record->callback.arrived_at)
		place++;
	if (event->kept <= last)
		memmove(&records[place + 1], &records[place],
			(event->kept++ - place) * sizeof(*record));
	else if (place > last)
		place = last;
	else if (place < last)
		memmove(&records[place + 1], &records[place], (last - 1 - place) * sizeof(*record));
	else
		return;
	records[place] = *record;
}

/* Replaces the one attempt by which the event was ranked with all that the files have. */
static bool read_attempts(struct overview_event *event, struct store *store,
			  struct store_query query)
{
	char event_id[RECORD_EVENT_ID_SIZE];

	memcpy(event_id, event->records[0].callback.event_id, sizeof(event_id));
	query.event_id = event_id;
	event->attempts = event->kept = 0;
	return store_scan(store, &query, add_attempt, event);
}

bool overview_read(struct overview *overview, struct store *store, const struct store_query *range,
		   const struct zone *zone)
{
	struct store_query query = {.since_at = range->since_at, .until_at = range->until_at};

	overview->scope.scope = store_scope(store);
	diagnosis_set_scope(overview->diagnosis, overview->scope.scope);
	if (!store_scan(store, &query, overview_survey, overview))
		return false;
	if (overview->first_at == NUMBER_NULL)
		return true;
	overview_plan(overview, zone_offset_s(zone, overview->first_at) * SECOND_US);
	query.types = STORE_TYPE(RECORD_CALLBACK);
	query.fields = FIELDS_ALL & ~FIELDS_HOPS;
	query.judged_only = true;
	if (!store_scan(store, &query, overview_add, overview))
		return false;
	wait_rows_sort(&overview->waits);
	for (size_t i = 0; i < overview->event_count; i++)
		if (overview->events[i].retried &&
		    !read_attempts(&overview->events[i], store, query))
			return false;
	return true;
}
