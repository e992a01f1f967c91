#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "record/spans.h"
#include "report/overview.h"

#define START_AT (20000 * DAY_US)

static struct record make_callback(int event, int64_t after_us, int64_t total_us, int status)
{
	struct record record;

	record_init(&record, RECORD_CALLBACK);
	snprintf(record.host, sizeof(record.host), "web-%d", event);
	snprintf(record.callback.event_id, sizeof(record.callback.event_id), "e%d", event);
	record.callback.arrived_at = START_AT + after_us;
	record.callback.total_us = record.callback.segment_us[SEGMENT_HANDLER] = total_us;
	record.callback.status = status;
	record.callback.read_whole = TRUTH_TRUE;
	return record;
}

static struct overview *gather(const struct record *records, size_t count, const struct zone *zone)
{
	struct overview *overview = overview_new();

	for (size_t i = 0; i < count; i++)
		overview_survey(overview, &records[i]);
	overview_plan(overview, zone);
	for (size_t i = 0; i < count; i++)
		overview_add(overview, &records[i]);
	return overview;
}

static void test_the_backlog_comes_before_tls_only_without_a_proxy(void **state)
{
	struct record record = make_callback(0, 0, 1, 200);
	struct span spans[SEGMENT_COUNT];

	(void)state;
	record.callback.segment_us[SEGMENT_TLS] = 10;
	record.callback.segment_us[SEGMENT_APP_BACKLOG] = 100;
	assert_int_equal(spans_lay_out(&record.callback, spans), 3);
	assert_int_equal(spans[1].segment, SEGMENT_TLS);
	assert_int_equal(spans[1].start_us, 100);
	record.callback.segment_us[SEGMENT_PROXY] = 0;
	assert_int_equal(spans_lay_out(&record.callback, spans), 4);
	assert_int_equal(spans[2].segment, SEGMENT_APP_BACKLOG);
	assert_int_equal(spans[3].start_us, 110);
}

static void test_a_retried_event_is_ranked_once_from_its_first_attempt(void **state)
{
	static struct record records[303];

	(void)state;
	for (int i = 0; i < 300; i++)
		records[i] = make_callback(i, i, 1000 + i * 7 % 300, 200);
	records[300] = make_callback(999, 4 * MINUTE_US, 5, 200);
	records[301] = make_callback(999, 0, 5, 403);
	records[302] = make_callback(999, MINUTE_US, 5, 403);

	struct overview *overview = gather(records, ARRAY_SIZE(records), NULL);

	assert_int_equal(overview->worst->late.best[0]->rank, 4 * MINUTE_US + 5);
	for (int i = 1; i < WORST_EVENTS; i++)
		assert_int_equal(overview->worst->late.best[i]->rank, 1300 - i);
	overview_free(overview);
}

static void test_hosts_past_the_limit_count_only_in_the_totals(void **state)
{
	static struct record records[PLACES_HOSTS_MAX + 1];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(records); i++)
		records[i] = make_callback(i, 0, 1, 200);

	struct overview *overview = gather(records, ARRAY_SIZE(records), NULL);

	assert_int_equal(overview->places.count, PLACES_HOSTS_MAX);
	assert_true(overview->places.left_out);
	assert_int_equal(overview->sums.callbacks, ARRAY_SIZE(records));
	overview_free(overview);
}

static void test_steps_follow_the_span_and_the_zone(void **state)
{
	static const struct {
		int64_t span_us, bar_us;
		size_t hours;
	} cases[] = {{MINUTE_US, SECOND_US, 0},
		     {DAY_US, HOUR_US, 0},
		     {14 * DAY_US, 6 * HOUR_US, 14 * 24 + 1},
		     {90 * DAY_US, DAY_US, 0},
		     {700 * DAY_US, 8 * DAY_US, 0}};
	const int64_t india_us = 330 * MINUTE_US;
	struct zone *india = zone_fixed(india_us / SECOND_US);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct record records[] = {make_callback(1, cases[i].span_us, 1, 200),
						 make_callback(2, 0, 1, 200)};
		struct overview *overview = gather(records, 2, india);
		const struct periods *bars = &overview->bars.periods;

		assert_int_equal(bars->length_us, cases[i].bar_us);
		assert_int_equal((bars->edges_at[0] + india_us) % bars->length_us, 0);
		assert_int_equal(overview->bars.steps[0].sums.callbacks, 1);
		assert_int_equal(overview->bars.steps[bars->count - 1].sums.callbacks, 1);
		assert_int_equal(overview->hours.periods.count, cases[i].hours);
		overview_free(overview);
	}
	zone_free(india);
}

static int64_t read_time(const char *text)
{
	int64_t at;

	assert_int_equal(timestamp_parse(text, strlen(text), NULL, &at), TIMESTAMP_OK);
	return at;
}

static void test_periods_start_on_round_times_when_the_clocks_change(void **state)
{
	static const struct {
		const char *zone, *from;
		int hours;	/* the periods' length */
		int minutes[3]; /* that the first three really take */
	} cases[] = {
		{"Europe/Berlin", "2026-03-28T00:00+01:00", 24, {1440, 1380, 1440}},
		{"Europe/Berlin", "2026-10-24T00:00+02:00", 24, {1440, 1500, 1440}},
		{"Europe/Berlin", "2026-03-29T00:00+01:00", 2, {120, 60, 120}},
		{"Europe/Berlin", "2026-10-25T00:00+02:00", 2, {120, 180, 120}},
		{"Europe/Berlin", "2026-10-25T01:00+02:00", 1, {60, 60, 60}},
		/* Its clocks skip midnight. */
		{"America/Santiago", "2026-09-05T00:00-04:00", 24, {1440, 1380, 1440}},
		/* Its clocks change by half an hour. */
		{"Australia/Lord_Howe", "2026-10-04T01:00+10:30", 1, {60, 30, 60}},
		{"Australia/Lord_Howe", "2026-04-05T00:00+11:00", 1, {60, 90, 60}},
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct zone *zone = zone_load(cases[i].zone);
		int64_t at = read_time(cases[i].from), length_us = cases[i].hours * HOUR_US;
		struct periods periods = periods_cut(zone, at + 1, at + 4 * length_us, length_us);

		for (size_t j = 0; j < 3; j++) {
			assert_int_equal(periods.edges_at[j], at);
			assert_int_equal(periods_find(&periods, at), j);
			at += cases[i].minutes[j] * MINUTE_US;
			assert_int_equal(periods_find(&periods, at - 1), j);
		}
		assert_int_equal(periods.edges_at[3], at);
		periods_free(&periods);
		zone_free(zone);
	}
}

static void test_a_gap_is_time_that_no_host_covers(void **state)
{
	const struct store_period covered[] = {{"a", 0, 70 * MINUTE_US},
					       {"a", 150 * MINUTE_US, DAY_US},
					       {"b", 0, 100 * MINUTE_US}};
	const struct gaps_source source = {covered, ARRAY_SIZE(covered), 0, 170 * MINUTE_US};
	const struct {
		const char *host;
		int minutes[3];
	} cases[] = {{NULL, {0, 20, 30}}, {"a", {0, 50, 30}}, {"b", {0, 20, 50}}};
	struct periods hours = periods_cut(NULL, source.from_at, source.to_at, HOUR_US);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int64_t *gaps_us = gaps_measure(&source, cases[i].host, &hours);

		for (size_t j = 0; j < 3; j++)
			assert_int_equal(gaps_us[j], cases[i].minutes[j] * MINUTE_US);
		free(gaps_us);
	}
	assert_null(gaps_measure(&source, "c", &hours));
	periods_free(&hours);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_backlog_comes_before_tls_only_without_a_proxy),
		cmocka_unit_test(test_a_retried_event_is_ranked_once_from_its_first_attempt),
		cmocka_unit_test(test_hosts_past_the_limit_count_only_in_the_totals),
		cmocka_unit_test(test_steps_follow_the_span_and_the_zone),
		cmocka_unit_test(test_periods_start_on_round_times_when_the_clocks_change),
		cmocka_unit_test(test_a_gap_is_time_that_no_host_covers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
