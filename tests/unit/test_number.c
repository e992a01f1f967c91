#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/number.h"

/* The buffer is no larger than the header promises, so that ASan sees a longer write. */
static void assert_puts(char *(*put)(char *, int64_t), int64_t value, const char *expected)
{
	char text[NUMBER_LENGTH_MAX];

	assert_int_equal(put(text, value) - text, strlen(expected));
	assert_memory_equal(text, expected, strlen(expected));
}

static void test_integers_of_every_length_match_printf(void **state)
{
	char expected[32];

	(void)state;
	for (uint64_t power = 1; power <= INT64_MAX; power *= 10) {
		const int64_t values[] = {power - 1, power, 1 - (int64_t)power, -(int64_t)power};

		for (size_t i = 0; i < 4; i++) {
			snprintf(expected, sizeof(expected), "%lld", (long long)values[i]);
			assert_puts(number_put_integer, values[i], expected);
		}
	}
	assert_puts(number_put_integer, INT64_MAX, "9223372036854775807");
	assert_puts(number_put_integer, INT64_MIN, "-9223372036854775808");
}

static void test_decimals_have_three_places_and_keep_their_sign(void **state)
{
	(void)state;
	assert_puts(number_put_decimal, 0, "0.000");
	assert_puts(number_put_decimal, -7, "-0.007");
	assert_puts(number_put_decimal, 999, "0.999");
	assert_puts(number_put_decimal, 10020, "10.020");
	assert_puts(number_put_decimal, INT64_MIN, "-9223372036854775.808");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_integers_of_every_length_match_printf),
		cmocka_unit_test(test_decimals_have_three_places_and_keep_their_sign),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
