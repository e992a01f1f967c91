#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/json.h"

static char printed[1024];
static FILE *stream;

static struct json *begin(void)
{
	stream = fmemopen(printed, sizeof(printed), "w");
	return json_open(stream);
}

static const char *end(struct json *json)
{
	json_close(json);
	fclose(stream);
	return printed;
}

static void test_closing_ends_whatever_is_open(void **state)
{
	struct json *json = begin();

	(void)state;
	json_object(json, NULL);
	json_array(json, "none");
	json_end(json);
	json_array(json, "some");
	json_bool(json, NULL, true);
	json_verbatim(json, NULL, "{\"v\":1}\n", 7);
	json_object(json, NULL);
	json_bool(json, "last", false);
	assert_string_equal(end(json),
			    "{\"none\":[],\"some\":[true,{\"v\":1},{\"last\":false}]}\n");
}

static void test_what_is_unknown_is_null(void **state)
{
	struct json *json = begin();

	(void)state;
	json_array(json, NULL);
	json_text(json, NULL, NULL);
	json_text(json, NULL, "");
	json_integer(json, NULL, NUMBER_NULL);
	json_ms(json, NULL, NUMBER_NULL);
	json_time(json, NULL, NUMBER_NULL);
	json_null(json, NULL);
	assert_string_equal(end(json), "[null,null,null,null,null,null]\n");
}

static void test_numbers_and_times_keep_every_digit(void **state)
{
	struct json *json = begin();

	(void)state;
	json_array(json, NULL);
	json_integer(json, NULL, INT64_MAX);
	json_integer(json, NULL, 0);
	json_ms(json, NULL, -1250);
	json_time(json, NULL, 1772357400000001);
	assert_string_equal(
		end(json), "[9223372036854775807,0,-1.250,\"2026-03-01T09:30:00.000001+00:00\"]\n");
}

static void test_no_text_reaches_a_terminal_unescaped(void **state)
{
	struct json *json = begin();

	(void)state;
	json_object(json, NULL);
	json_text(json, "a\"b", "\\\n\001\177\xc2\x9b\u2028\u202e\u2066");
	json_text(json, "kept", "\u652f\u4ed8/\U0001f4b3");
	json_text(json, "damaged", "\xff\xe6\x94\"");
	assert_string_equal(end(json),
			    "{\"a\\\"b\":\"\\\\\\n\\u0001\\u007f\\u009b\\u2028\\u202e\\u2066\","
			    "\"kept\":\"\u652f\u4ed8/\U0001f4b3\","
			    "\"damaged\":\"\\ufffd\\ufffd\\ufffd\\\"\"}\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_closing_ends_whatever_is_open),
		cmocka_unit_test(test_what_is_unknown_is_null),
		cmocka_unit_test(test_numbers_and_times_keep_every_digit),
		cmocka_unit_test(test_no_text_reaches_a_terminal_unescaped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
