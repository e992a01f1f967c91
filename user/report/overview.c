#include "report/overview.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/calendar.h"
#include "base/time.h"
#include "record/judge.h"

#define FAILED_EVENTS_MAX 200000
#define FINE_STEPS_MAX 72
#define STEPS_MAX (31 * 24 + 1)

/* An event that failed once. Past the limit, a retry is ranked by its own duration. */
struct failed_event {
	uint64_t id_hash;
	int64_t first_at;
	UT_hash_handle hh;
};

struct overview *overview_new(void)
{
	struct overview *overview = calloc(1, sizeof(*overview));

	if (!overview)
		return NULL;
	overview->first_at = overview->last_at = NUMBER_NULL;
	overview->diagnosis = diagnosis_new();
	if (overview->diagnosis)
		return overview;
	free(overview);
	return NULL;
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
	event = calloc(1, sizeof(*event));
	if (!event)
		return;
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
	if (overview->first_at == NUMBER_NULL || callback->arrived_at < overview->first_at)
		overview->first_at = callback->arrived_at;
	if (callback->arrived_at > overview->last_at)
		overview->last_at = callback->arrived_at;
	if (*callback->event_id && judge_is_unacked(callback))
		note_failure(overview, callback);
}

/* An hour, unless the recording is too short to show a shape that way, or over a month long. */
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

bool overview_plan(struct overview *overview, int64_t zone_offset_us)
{
	if (overview->first_at == NUMBER_NULL)
		return true;
	overview->step_us = choose_step_us(overview->last_at - overview->first_at);
	overview->start_at =
		calendar_floor(overview->first_at + zone_offset_us, overview->step_us) -
		zone_offset_us;

	size_t count = (overview->last_at - overview->start_at) / overview->step_us + 1;

	overview->steps = calloc(count, sizeof(*overview->steps));
	overview->step_count = overview->steps ? count : 0;
	return overview->steps;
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

	/* Files are read in turn, so the host in hand is most often the newest. */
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
	host->failed += judge_is_unacked(&record->callback);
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

/* The sender's own stamps are left out, since a wrong clock would then take every place. */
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
	add_to_host(overview, record);
	rank(overview, record);
}

void overview_add_attempt(void *context, const struct record *record)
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
