#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/time.h"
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

static struct overview *gather(const struct record *records, size_t count, int64_t zone_us)
{
	struct overview *overview = overview_new();

	for (size_t i = 0; i < count; i++)
		overview_survey(overview, &records[i]);
	overview_plan(overview, zone_us);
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

	struct overview *overview = gather(records, ARRAY_SIZE(records), 0);

	assert_int_equal(overview->worst->slowest[0]->span_us, 4 * MINUTE_US + 5);
	assert_true(overview->worst->slowest[0]->retried);
	for (int i = 1; i < WORST_EVENTS; i++)
		assert_int_equal(overview->worst->slowest[i]->span_us, 1300 - i);
	assert_int_equal(overview->host_count, OVERVIEW_HOSTS_MAX);
	assert_true(overview->hosts_left_out);
	overview_free(overview);
}

static void test_steps_follow_the_span_and_the_zone(void **state)
{
	static const int64_t spans_us[][2] = {{MINUTE_US, SECOND_US},
					      {14 * DAY_US, HOUR_US},
					      {90 * DAY_US, 6 * HOUR_US},
					      {700 * DAY_US, DAY_US}};
	const int64_t india_us = 330 * MINUTE_US;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(spans_us); i++) {
		const struct record records[] = {make_callback(1, spans_us[i][0], 1, 200),
						 make_callback(2, 0, 1, 200)};
		struct overview *overview = gather(records, 2, india_us);

		assert_int_equal(overview->step_us, spans_us[i][1]);
		assert_int_equal((overview->start_at + india_us) % overview->step_us, 0);
		assert_int_equal(overview->steps[0].sums.callbacks, 1);
		assert_int_equal(overview->steps[overview->step_count - 1].sums.callbacks, 1);
		overview_free(overview);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_backlog_comes_before_tls_only_without_a_proxy),
		cmocka_unit_test(test_a_retried_event_is_ranked_once_from_its_first_attempt),
		cmocka_unit_test(test_steps_follow_the_span_and_the_zone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
