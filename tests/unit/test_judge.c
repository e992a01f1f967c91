/* Diagnosis and the metrics are given the same records, and must count the same callbacks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/time.h"
#include "diagnose/diagnosis.h"
#include "metrics/series.h"
#include "record/awaited.h"
#include "record/judge.h"

#define START (1772323200 * SECOND_US)
#define SET(field, text) snprintf(field, sizeof(field), "%s", text)
#define TEST(name) static void name(__attribute__((unused)) void **state)

static struct diagnosis *diagnosis;
static struct series *series;
static struct record record;
static struct callback *const c = &record.callback;

static int start(__attribute__((unused)) void **state)
{
	diagnosis = diagnosis_new();
	series = series_new("h", SCOPE_ALL);
	return 0;
}

static int finish(__attribute__((unused)) void **state)
{
	diagnosis_free(diagnosis);
	series_free(series);
	return 0;
}

static void begin_callback(int number)
{
	record_init(&record, RECORD_CALLBACK);
	snprintf(c->id, sizeof(c->id), "c%d", number);
	SET(c->method, "POST");
	c->arrived_at = c->first_byte_at = c->edge_at = c->replied_at = START;
	c->total_us = MS_US;
	c->status = 200;
	c->outcome = OUTCOME_ANSWERED;
	c->answered_by = ANSWERED_BY_APP;
}

static void begin_mark(int number, enum mark_name name, int64_t at)
{
	record_init(&record, RECORD_MARK);
	snprintf(record.mark.callback_id, sizeof(record.mark.callback_id), "c%d", number);
	record.mark.name = name;
	record.mark.at = at;
}

static void add(void)
{
	diagnosis_add(diagnosis, &record);
	series_add(series, &record);
}

/* The value of the first sample whose name and labels hold `text`. */
static long metric(const char *text)
{
	char *page;
	size_t size;
	FILE *out = open_memstream(&page, &size);

	series_write_page(series, out);
	fclose(out);

	const char *sample = strstr(page, text);

	assert_non_null(sample);

	long value = strtol(strchr(sample, ' '), NULL, 10);

	free(page);
	return value;
}

static int64_t diagnosed(enum cause cause)
{
	static struct verdict verdict;

	diagnosis_conclude(diagnosis, &verdict);
	for (size_t i = 0; i < verdict.finding_count; i++)
		if (verdict.findings[i].cause == cause)
			return verdict.findings[i].callbacks;
	return 0;
}

TEST(the_same_callbacks_are_unacknowledged)
{
	static const struct {
		const char *method, *provider;
		int64_t status;
		enum outcome outcome;
		enum truth acked;
		bool fails;
	} kinds[] = {
		{"POST", "", 500, OUTCOME_ANSWERED, TRUTH_NULL, true},
		{"POST", "", 200, OUTCOME_ANSWERED, TRUTH_NULL, false},
		{"GET", "", 404, OUTCOME_ANSWERED, TRUTH_NULL, false},
		{"HEAD", "", 301, OUTCOME_ANSWERED, TRUTH_NULL, false},
		{"GET", "", NUMBER_NULL, OUTCOME_SENDER_LEFT, TRUTH_NULL, false},
		{"GET", "", 403, OUTCOME_ANSWERED, TRUTH_NULL, true},
		{"GET", "", 429, OUTCOME_ANSWERED, TRUTH_NULL, true},
		{"GET", "", 500, OUTCOME_ANSWERED, TRUTH_NULL, true},
		{"GET", "generic", 404, OUTCOME_ANSWERED, TRUTH_NULL, true},
		{"PUT", "", 404, OUTCOME_ANSWERED, TRUTH_NULL, true},
		{"POST", "alipay", 200, OUTCOME_ANSWERED, TRUTH_FALSE, true},
		{"POST", "alipay", 200, OUTCOME_ANSWERED, TRUTH_TRUE, false},
		{"POST", "alipay", NUMBER_NULL, OUTCOME_NULL, TRUTH_FALSE, true},
		{"POST", "", NUMBER_NULL, OUTCOME_NO_REPLY, TRUTH_NULL, true},
		{"POST", "", 200, OUTCOME_SENDER_LEFT, TRUTH_NULL, true},
		{"POST", "", NUMBER_NULL, OUTCOME_UNFINISHED, TRUTH_NULL, false},
	};
	int failures = 0;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		begin_callback((int)i);
		SET(c->method, kinds[i].method);
		SET(c->provider, kinds[i].provider);
		c->status = kinds[i].status;
		c->outcome = kinds[i].outcome;
		c->acked = kinds[i].acked;
		/* Twice, because one failure among many callbacks is only a warning. */
		add();
		add();
		failures += 2 * kinds[i].fails;
		assert_int_equal(metric("unacknowledged_callbacks_total{"), failures);
		assert_int_equal(diagnosed(CAUSE_NOT_ACKED), failures);
	}
}

TEST(early_is_past_half_a_second_and_any_rounding)
{
	const int64_t limit_us = JUDGE_MAX_OFFSET_US, exact_at = START + 1;

	assert_false(judge_is_early_at(exact_at - 500000, exact_at, limit_us));
	assert_true(judge_is_early_at(exact_at - 500001, exact_at, limit_us));
	assert_false(judge_is_early_at(START - 1500000, START, limit_us));
	assert_true(judge_is_early_at(START - 1500001, START, limit_us));
	assert_false(judge_is_early_at(START - 3 * SECOND_US, START, 2 * SECOND_US));
	assert_false(judge_is_early_at(START + HOUR_US, START, limit_us));
	assert_false(judge_is_early_at(NUMBER_NULL, START, limit_us));
	assert_false(judge_is_early_at(START, NUMBER_NULL, limit_us));
	assert_true(judge_is_early_at(INT64_MIN + 1, INT64_MAX, limit_us));
}

TEST(the_same_callbacks_are_early)
{
	static const int64_t ahead_ms[] = {-50, 400, 700, 1000, 2000};

	for (int i = 0; i < 50; i++) {
		begin_callback(i);
		c->sent_at = START + ahead_ms[i % 5] * MS_US;
		add();
	}
	assert_int_equal(metric("early_callbacks_total{"), 20);
	assert_int_equal(diagnosed(CAUSE_CLOCK_DRIFT), 20);
}

TEST(the_same_marks_are_late)
{
	for (int i = 0; i < 30; i++) {
		begin_callback(i);
		snprintf(c->event_id, sizeof(c->event_id), "e%d", i);
		add();
	}
	/* The last five belong to no callback. */
	for (int i = 10; i < 35; i++) {
		begin_mark(i, MARK_RECEIVED, START + SECOND_US);
		add();
		begin_mark(i, MARK_HANDLED, START + 4 * SECOND_US);
		add();
	}
	assert_int_equal(diagnosed(CAUSE_ASYNC_BACKLOG), 20);
	assert_int_equal(metric("lag_seconds_sum{host=\"h\",provider=\"unknown\",lag=\"app\"}"),
			 20);
	assert_int_equal(metric("lag_seconds_sum{host=\"h\",provider=\"unknown\",lag=\"handle\"}"),
			 60);
	assert_int_equal(metric("unmatched_marks_total{"), 10);
}

static int remembered(struct awaited *awaited, int from, int to)
{
	struct awaited_callback before;
	int count = 0;

	for (int i = from; i < to; i++) {
		begin_mark(i, MARK_VISIBLE, START);
		count += awaited_fold(awaited, &record.mark, &before);
	}
	return count;
}

TEST(the_oldest_awaited_callbacks_make_room_unless_others_are_forgotten)
{
	const int total = 5 * AWAITED_MAX;

	for (int forget = 0; forget < 2; forget++) {
		struct awaited *awaited = awaited_new();

		for (int i = 0; i < total; i++) {
			begin_callback(i);
			awaited_add(awaited, c, NULL);
			if (forget && i >= 100)
				awaited_forget(awaited, c->id);
		}
		assert_int_equal(remembered(awaited, 0, 100), forget ? 100 : 0);
		assert_int_equal(remembered(awaited, total - 100, total), forget ? 0 : 100);
		awaited_free(awaited);
	}
}

TEST(other_requests_displace_no_awaited_callback)
{
	struct awaited *awaited = awaited_new();

	for (int i = 0; i < 5 * AWAITED_MAX; i++) {
		begin_callback(i);
		c->is_callback = i < 100 ? TRUTH_TRUE : TRUTH_FALSE;
		awaited_add(awaited, c, NULL);
	}
	assert_int_equal(remembered(awaited, 0, 100), 100);
	assert_int_equal(remembered(awaited, 100, 200), 0);
	assert_int_equal(remembered(awaited, 5 * AWAITED_MAX - 100, 5 * AWAITED_MAX), 100);
	awaited_free(awaited);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(the_same_callbacks_are_unacknowledged),
		CASE(early_is_past_half_a_second_and_any_rounding),
		CASE(the_same_callbacks_are_early),
		CASE(the_same_marks_are_late),
		CASE(the_oldest_awaited_callbacks_make_room_unless_others_are_forgotten),
		CASE(other_requests_displace_no_awaited_callback),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
