#include "report/overview.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/calendar.h"
#include "base/memory.h"
#include "base/time.h"
#include "record/judge.h"
#include "record/served.h"

#define FINE_STEPS_MAX 72
#define STEPS_MAX (31 * 24 + 1)

struct overview *overview_new(void)
{
	struct overview *overview = memory_checked(calloc(1, sizeof(*overview)));

	overview->first_at = overview->last_at = NUMBER_NULL;
	overview->scope = (struct report_scope){.scope = SCOPE_ALL};
	overview->diagnosis = memory_checked(diagnosis_new());
	diagnosis_set_attempts_max(overview->diagnosis, DIAGNOSIS_STORED_ATTEMPTS_MAX);
	overview->story = story_new();
	overview->worst = worst_new();
	return overview;
}

static void free_sets(struct percentiles *sets, size_t count)
{
	for (size_t i = 0; i < count; i++)
		percentiles_free(&sets[i]);
}

void overview_free(struct overview *overview)
{
	for (size_t i = 0; i < overview->step_count; i++)
		free_sets(overview->steps[i].lag, LAG_COUNT);
	for (size_t i = 0; i < overview->host_count; i++)
		percentiles_free(&overview->hosts[i].total);
	percentiles_free(&overview->total);
	free_sets(overview->segment, SEGMENT_COUNT);
	free_sets(overview->lag, LAG_COUNT);
	wait_rows_free(&overview->waits);
	diagnosis_free(overview->diagnosis);
	story_free(overview->story);
	worst_free(overview->worst);
	free(overview->steps);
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
	overview->has_containers |= *callback->container.name || *served_by(callback)->name;
	worst_survey(overview->worst, record);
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
	worst_add(overview->worst, record);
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
	story_tell(overview->story, overview->diagnosis);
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
	return worst_read(overview->worst, store, query);
}
