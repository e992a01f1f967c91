#include "report/overview.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/time.h"

#define FINE_BARS_MAX 72 /* of those under an hour */
#define BARS_MAX 96
#define HOURS_MAX (31 * 24 + 1)

struct overview *overview_new(void)
{
	struct overview *overview = memory_checked(calloc(1, sizeof(*overview)));

	overview->first_at = overview->last_at = NUMBER_NULL;
	overview->scope = (struct report_scope){.scope = SCOPE_ALL};
	overview->diagnosis = memory_checked(diagnosis_new());
	diagnosis_set_attempts_max(overview->diagnosis, DIAGNOSIS_STORED_ATTEMPTS_MAX);
	overview->story = story_new();
	overview->worst = worst_new(overview->story, overview->diagnosis);
	return overview;
}

static void free_lags(struct percentiles sets[LAG_KIND_COUNT][LAG_COUNT])
{
	for (size_t kind = 0; kind < LAG_KIND_COUNT; kind++)
		for (size_t lag = 0; lag < LAG_COUNT; lag++)
			percentiles_free(&sets[kind][lag]);
}

static void free_series(struct overview_series *series)
{
	for (size_t i = 0; i < series->periods.count; i++)
		free_lags(series->steps[i].lag);
	periods_free(&series->periods);
	free(series->steps);
	free(series->gaps_us);
}

void overview_free(struct overview *overview)
{
	free_series(&overview->bars);
	free_series(&overview->hours);
	places_free(&overview->places);
	percentiles_free(&overview->total);
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		percentiles_free(&overview->segment[i]);
	free_lags(overview->lag);
	wait_rows_free(&overview->waits);
	diagnosis_free(overview->diagnosis);
	story_free(overview->story);
	worst_free(overview->worst);
	free(overview);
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
	overview->needs_hops |= *callback->container.name != 0;
	for (unsigned i = 0; i < callback->hop_count; i++)
		overview->needs_hops |=
			*callback->hops[i].on_host || *callback->hops[i].container.name;
	worst_survey(overview->worst, record);
}

/* Few enough bars for a phone to tell apart. From 18 hours to four days, each is an hour. */
static int64_t choose_bar_us(int64_t span_us)
{
	int64_t fine_us = period_round_length_us((span_us + 1.0) / FINE_BARS_MAX);

	if (fine_us <= 15 * MINUTE_US)
		return fine_us;
	return period_round_length_us(MAX(HOUR_US, (span_us + 1.0) / BARS_MAX));
}

static void cut_series(const struct overview *overview, struct overview_series *series,
		       const struct zone *zone, int64_t length_us)
{
	series->periods = periods_cut(zone, overview->from_at, overview->to_at, length_us);
	series->steps = memory_checked(calloc(series->periods.count, sizeof(*series->steps)));
}

/* A finding may lie outside the callbacks' time, as when a firewall has dropped all since. */
static void find_span(struct overview *overview)
{
	overview->from_at = overview->first_at;
	overview->to_at = overview->last_at;
	for (size_t i = 0; i < overview->story->part_count; i++) {
		const struct story_part *part = &overview->story->parts[i];

		for (size_t j = 0; j < part->period_count; j++) {
			overview->from_at = MIN(overview->from_at, part->periods[j].from_at);
			overview->to_at = MAX(overview->to_at, part->periods[j].to_at);
		}
	}
}

void overview_plan(struct overview *overview, const struct zone *zone)
{
	if (overview->first_at != NUMBER_NULL) {
		find_span(overview);

		int64_t span_us = overview->to_at - overview->from_at;

		cut_series(overview, &overview->bars, zone, choose_bar_us(span_us));
		if (overview->bars.periods.length_us > HOUR_US && span_us < HOURS_MAX * HOUR_US)
			cut_series(overview, &overview->hours, zone, HOUR_US);
	}
	places_plan(&overview->places, overview->story, overview->diagnosis,
		    overview->bars.periods.count);
}

static void add_lags(struct percentiles sets[LAG_KIND_COUNT][LAG_COUNT],
		     const struct callback *callback, const struct place *host)
{
	for (size_t lag = 0; lag < LAG_COUNT; lag++) {
		bool is_bent = host && place_bends(host, lag, callback->lag_us[lag]);

		percentiles_add(&sets[is_bent ? LAGS_BENT : LAGS_SOUND][lag],
				callback->lag_us[lag]);
	}
}

/* Returns the step. */
static size_t add_to_series(struct overview_series *series, const struct callback *callback,
			    const struct place *host)
{
	size_t step = periods_find(&series->periods, callback->arrived_at);

	sums_add(&series->steps[step].sums, callback);
	add_lags(series->steps[step].lag, callback, host);
	return step;
}

void overview_add(void *context, const struct record *record)
{
	struct overview *overview = context;
	const struct callback *callback = &record->callback;

	if (!overview->bars.steps || callback->arrived_at < overview->first_at ||
	    callback->arrived_at > overview->last_at)
		return;

	const struct place *host = places_find_host(&overview->places, record->host);

	sums_add(&overview->sums, callback);
	percentiles_add(&overview->total, callback->total_us);
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		percentiles_add(&overview->segment[i], callback->segment_us[i]);
	add_lags(overview->lag, callback, host);
	places_add(&overview->places, record, add_to_series(&overview->bars, callback, host));
	if (overview->hours.steps)
		add_to_series(&overview->hours, callback, host);
	wait_rows_add(&overview->waits, callback);
	worst_add(overview->worst, record);
}

void overview_finish(struct overview *overview, const struct store_period *covered, size_t count)
{
	const struct gaps_source coverage = {covered, count, overview->from_at, overview->to_at};

	if (overview->bars.steps)
		overview->bars.gaps_us = gaps_measure(&coverage, NULL, &overview->bars.periods);
	if (overview->hours.steps)
		overview->hours.gaps_us = gaps_measure(&coverage, NULL, &overview->hours.periods);
	places_finish(&overview->places, overview->story, &coverage, &overview->bars.periods);
	wait_rows_sort(&overview->waits);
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
	story_tell(overview->story, overview->diagnosis);
	overview_plan(overview, zone);
	query.types = STORE_TYPE(RECORD_CALLBACK);
	query.fields = overview->needs_hops ? FIELDS_ALL : FIELDS_ALL & ~FIELDS_HOPS;
	query.judged_only = true;
	if (overview->bars.steps && !store_scan(store, &query, overview_add, overview))
		return false;

	size_t count;
	const struct store_period *covered = store_coverage(store, &count);

	overview_finish(overview, covered, count);
	return worst_read(overview->worst, store, query);
}
