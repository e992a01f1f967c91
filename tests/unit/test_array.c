#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"

struct item {
	size_t number;
	char filling[13];
};

/* ASan fills new memory with a pattern, and stops a write past the end. */
static void test_a_pushed_item_is_zeroed_and_the_others_stay(void **state)
{
	static const char zeroes[sizeof(struct item)];
	struct item *items = NULL;
	size_t count = 0;

	(void)state;
	for (size_t i = 0; i < 1000; i++) {
		struct item *item = ARRAY_PUSH(items, count);

		assert_int_equal(count, i + 1);
		assert_ptr_equal(item, &items[i]);
		assert_memory_equal(item, zeroes, sizeof(zeroes));
		item->number = i;
	}
	for (size_t i = 0; i < count; i++)
		assert_int_equal(items[i].number, i);
	free(items);
}

static void test_an_array_grows_again_after_its_count_was_lowered(void **state)
{
	int *numbers = NULL;
	size_t count = 0;

	(void)state;
	for (size_t kept = 9; kept--; count = kept) {
		while (count < 20) {
			int *number = ARRAY_PUSH(numbers, count);

			assert_int_equal(*number, 0);
			*number = (int)count;
		}
		for (size_t i = 0; i < count; i++)
			assert_int_equal(numbers[i], i + 1);
	}
	free(numbers);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_pushed_item_is_zeroed_and_the_others_stay),
		cmocka_unit_test(test_an_array_grows_again_after_its_count_was_lowered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
