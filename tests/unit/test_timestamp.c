#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <time.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/calendar.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "record/record.h"

#define AT (1773497130 * SECOND_US) /* 2026-03-14T14:05:30Z */
#define AT_MINUTE (AT - 30 * SECOND_US)

static enum timestamp_result parse(const char *text, const char *zone_name, int64_t *at)
{
	struct zone *zone = zone_name ? zone_load(zone_name) : NULL;
	enum timestamp_result result = timestamp_parse(text, strlen(text), zone, at);

	zone_free(zone);
	return result;
}

static void calendar_agrees_with_the_c_library(void **state)
{
	for (int64_t day = -719161; day < 2932896; day += (0 < day && day < 60000) ? 1 : 97) {
		struct date date = calendar_date(day);
		struct tm civil;

		gmtime_r(&(time_t){day * 86400}, &civil);
		assert_int_equal(date.year, civil.tm_year + 1900);
		assert_int_equal(date.month, civil.tm_mon + 1);
		assert_int_equal(date.day, civil.tm_mday);
		assert_int_equal(calendar_day_number(date), day);
	}
}

static void reads_the_usual_spellings(void **state)
{
	static const struct {
		const char *text;
		int64_t at;
	} cases[] = {
		{"2026-03-14T14:05:30.000001+00:00", AT + 1},
		{"2026-03-14T14:05:30Z", AT},
		{"2026-03-14t22:05:30.123456789+08:00", AT + 123456},
		{"2026-03-14 09:05:30 -0500", AT},
		{"2026-03-14 14:05:30,25+00", AT + 250000},
		{" 2026-03-14 22:05:30 ", AT},
		{"2026/3/14 22:05", AT_MINUTE},
		{"20260314220530", AT},
		{"20260314T140530Z", AT},
		{"Sat, 14 Mar 2026 14:05:30 GMT", AT},
		{"Sat Mar 14 14:05:30 UTC 2026", AT},
		{"Sat Mar 14 2026 22:05:30 GMT+0800 (Philippine Standard Time)", AT},
		{"March 14th, 2026 at 10:05:30 p.m.", AT},
		{"14-Mar-26 22:05", AT_MINUTE},
		{"3/14/2026 10:05\u202fPM", AT_MINUTE},
		{"15/03/26 12:05:30 AM +10", AT},
		{"14.03.2026 22.05.30", AT},
		{"2026年3月14日 22:05:30", AT},
		{"2026年3月14日 22时05分30秒", AT},
		{"14/Mar/2026:22:05:30 +0800", AT},
		{"1773497130", AT},
		{"1773497130.5", AT + 500000},
		{"1773497130250", AT + 250000},
		{"1773497130000007", AT + 7},
		{"1773497130000007999", AT + 7},
		{"1,773,497,130", AT},
		{"1.77349713E+09", NUMBER_NULL},
		{"1.773497130E+12", AT},
		{"46095.92048611111", AT},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int64_t at = NUMBER_NULL;

		parse(cases[i].text, "Asia/Manila", &at);
		if (at != cases[i].at)
			fail_msg("%s read as %ld", cases[i].text, at);
	}
}

static void names_what_it_cannot_read(void **state)
{
	static const struct {
		const char *text, *zone;
		enum timestamp_result result;
	} cases[] = {
		{"2026-03-14 14:05:30", NULL, TIMESTAMP_NO_ZONE},
		{"2026-03-14 14:05:30 CST", NULL, TIMESTAMP_NO_ZONE},
		{"01/02/2026 10:00", "UTC", TIMESTAMP_AMBIGUOUS},
		{"26-03-01 10:00", "UTC", TIMESTAMP_AMBIGUOUS},
		{"2026-10-25 02:30", "Europe/Berlin", TIMESTAMP_REPEATED},
		{"2026-03-29 02:30", "Europe/Berlin", TIMESTAMP_REPEATED},
		{"1.77E+12", "UTC", TIMESTAMP_ROUNDED},
		{"2026-02-30T00:00:00.000000+00:00", "UTC", TIMESTAMP_INVALID},
		{"2026-03-14 25:00", "UTC", TIMESTAMP_INVALID},
		{"2026-03-14 14:05 soon", "UTC", TIMESTAMP_INVALID},
		{"14:05:30", "UTC", TIMESTAMP_INVALID},
		{"12345", "UTC", TIMESTAMP_INVALID},
		{"", "UTC", TIMESTAMP_INVALID},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (parse(cases[i].text, cases[i].zone, &(int64_t){0}) != cases[i].result)
			fail_msg("%s", cases[i].text);
}

static void a_given_order_settles_a_date(void **state)
{
	struct timestamp_reading reading = {.order = DATE_ORDER_MONTH_FIRST};
	char text[TIMESTAMP_SIZE];

	assert_int_equal(timestamp_read("01/02/2026 10:00Z", 17, &reading), TIMESTAMP_OK);
	assert_string_equal(timestamp_format(text, reading.at, NULL),
			    "2026-01-02T10:00:00.000000+00:00");
	assert_int_equal(reading.resolution_us, MINUTE_US);
	assert_int_equal(timestamp_read("25/12/2026 10:00Z", 17, &reading), TIMESTAMP_INVALID);
	assert_int_equal(reading.proven_order, DATE_ORDER_DAY_FIRST);
}

static void formats_in_a_zone(void **state)
{
	static const char *const cases[][2] = {
		{"America/New_York", "2026-03-14T10:05:30.000000-04:00"},
		{"Europe/Berlin", "2026-03-14T15:05:30.000000+01:00"},
		{"UTC+8", "2026-03-14T22:05:30.000000+08:00"},
		{"-0530", "2026-03-14T08:35:30.000000-05:30"},
	};
	char text[TIMESTAMP_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct zone *zone = zone_load(cases[i][0]);

		assert_string_equal(timestamp_format(text, AT, zone), cases[i][1]);
		zone_free(zone);
	}
	assert_null(zone_load("Asia/Atlantis"));
	assert_null(zone_load("Asia"));
	assert_null(zone_load("+25"));
	assert_string_equal(timestamp_format(text, -1, NULL), "1969-12-31T23:59:59.999999+00:00");
}

static void a_period_names_each_offset_that_it_spans(void **state)
{
	const int64_t hour_us = INT64_C(3600000000), change_at = INT64_C(1774746000000000);
	struct zone *zone = zone_load("Europe/Berlin");
	const char *plain = TIMESTAMP_PLAIN(change_at, zone);
	int64_t at;

	(void)state;
	assert_string_equal(TIMESTAMP_PERIOD(change_at - hour_us, change_at, zone),
			    "2026-03-29 01:00:00 UTC+01:00 to 03:00:00 UTC+02:00");
	assert_string_equal(TIMESTAMP_PERIOD(change_at, change_at + hour_us, zone),
			    "2026-03-29 03:00:00 to 04:00:00 UTC+02:00");
	assert_string_equal(TIMESTAMP_PERIOD(change_at - 2 * hour_us, change_at, NULL),
			    "2026-03-28 23:00:00 to 2026-03-29 01:00:00 UTC");
	assert_string_equal(TIMESTAMP_PERIOD(change_at, change_at + 9, NULL),
			    "2026-03-29 01:00:00 UTC");
	assert_int_equal(timestamp_parse(plain, strlen(plain), NULL, &at), TIMESTAMP_OK);
	assert_int_equal(at, change_at);
	zone_free(zone);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calendar_agrees_with_the_c_library),
		cmocka_unit_test(reads_the_usual_spellings),
		cmocka_unit_test(names_what_it_cannot_read),
		cmocka_unit_test(a_given_order_settles_a_date),
		cmocka_unit_test(formats_in_a_zone),
		cmocka_unit_test(a_period_names_each_offset_that_it_spans),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
