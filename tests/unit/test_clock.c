#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "base/time.h"
#include "clock/reading.h"
#include "clock/wall.h"

#define S 1000000000LL

static enum clock_state judge(struct timex timex, int64_t offset_us, int64_t error_us)
{
	struct clock_record clock = {.offset_us = offset_us, .offset_error_us = error_us};

	clock_take_timex(&clock, &timex);
	return clock_judge(&clock, CLOCK_DEFAULT_MAX_OFFSET_US);
}

static void the_first_state_that_matches_wins(void **state)
{
	(void)state;
	const struct timex good = {.maxerror = 2047999}, stale = {.maxerror = 2048000};
	const struct timex dead = {.status = STA_UNSYNC, .maxerror = 16000000};

	assert_int_equal(judge(dead, -12000000, 100), CLOCK_STATE_DRIFTED);
	assert_int_equal(judge(good, 600001, 100000), CLOCK_STATE_DRIFTED);
	assert_int_equal(judge(good, 600000, 100000), CLOCK_STATE_OK);
	assert_int_equal(judge(dead, 0, 100), CLOCK_STATE_UNSYNCED);
	assert_int_equal(judge(stale, 0, 100), CLOCK_STATE_STALE);
	assert_int_equal(judge(good, NUMBER_NULL, NUMBER_NULL), CLOCK_STATE_UNVERIFIED);
}

static void the_kernels_units_are_converted(void **state)
{
	(void)state;
	struct clock_record clock;

	clock_take_timex(&clock, &(struct timex){.offset = -250000, .freq = -3 * 65536 / 2});
	assert_int_equal(clock.kernel_offset_us, -250000);
	assert_int_equal(clock.freq_ppb, -1500);
	clock_take_timex(&clock, &(struct timex){.offset = -250000, .status = STA_NANO});
	assert_int_equal(clock.kernel_offset_us, -250);
}

static void a_time_gets_the_offset_that_was_in_force(void **state)
{
	(void)state;
	struct wall_history history = {0};

	assert_int_equal(wall_history_add(&history, (struct wall_sample){10 * S, 500 * S, 30}), 0);
	assert_int_equal(wall_history_add(&history, (struct wall_sample){20 * S, 488 * S, 30}),
			 -12 * S);
	assert_int_equal(wall_history_offset_ns(&history, 5 * S), 500 * S);
	assert_int_equal(wall_history_offset_ns(&history, 20 * S - 1), 500 * S);
	assert_int_equal(wall_history_offset_ns(&history, 20 * S), 488 * S);
	for (int64_t i = 21; i < 100; i++)
		wall_history_add(&history, (struct wall_sample){i * S, i * S, 30});
	assert_int_equal(wall_history_offset_ns(&history, 90 * S + 1), 90 * S);
	assert_int_equal(wall_history_offset_ns(&history, 0), (100 - WALL_HISTORY_SIZE) * S);
}

static void a_preempted_reading_is_no_step(void **state)
{
	(void)state;
	struct wall_history history = {0};

	wall_history_add(&history, (struct wall_sample){1, S + 4000000, 5000000});
	assert_int_equal(wall_history_add(&history, (struct wall_sample){2, S, 30}), 0);
	assert_int_equal(wall_history_add(&history, (struct wall_sample){3, S - 900, 1000}), 0);
	assert_int_equal(wall_history_offset_ns(&history, 3), S);
}

static void the_sample_converts_monotonic_time_to_wall_time(void **state)
{
	(void)state;
	int64_t before_ns = time_now_ns(CLOCK_REALTIME);
	struct wall_sample sample = wall_sample_now();

	assert_in_range(sample.mono_ns + sample.offset_ns, before_ns - sample.error_ns,
			time_now_ns(CLOCK_REALTIME) + sample.error_ns);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_state_that_matches_wins),
		cmocka_unit_test(the_kernels_units_are_converted),
		cmocka_unit_test(a_time_gets_the_offset_that_was_in_force),
		cmocka_unit_test(a_preempted_reading_is_no_step),
		cmocka_unit_test(the_sample_converts_monotonic_time_to_wall_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
