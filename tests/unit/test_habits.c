#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/time.h"
#include "provider/habits.h"

static void are_found_by_a_records_provider(void **state)
{
	(void)state;
	assert_int_equal(provider_habits("wechat-v3")->timeout_us, 5 * SECOND_US);
	assert_int_equal(provider_habits("wechat-v3")->first_retry_us, 15 * SECOND_US);
	assert_true(provider_habits("alipay")->times_lack_zone);
	assert_false(provider_habits("stripe")->times_lack_zone);
}

static void are_all_zero_for_a_sender_with_no_profile(void **state)
{
	const char *const names[] = {"custom", "wechat", "", NULL};

	(void)state;
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		const struct provider_habits *habits = provider_habits(names[i]);

		assert_false(habits->timeout_us || habits->first_retry_us ||
			     habits->times_lack_zone);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(are_found_by_a_records_provider),
		cmocka_unit_test(are_all_zero_for_a_sender_with_no_profile),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
