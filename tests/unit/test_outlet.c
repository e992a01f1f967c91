#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "collector/outlet.h"

#define CAPACITY (300 * 1000)
#define LINE_SIZE 10
#define PIPE_SIZE 65536
#define TIMEOUT_MS 20000

static bool add_line(struct outlet *outlet, int number)
{
	char line[32];

	return outlet_add(outlet, line, snprintf(line, sizeof(line), "%09d\n", number));
}

static void stall_and_recover(int write_flags)
{
	char line[32], expected[32];
	int ends[2], taken = 0;

	assert_int_equal(pipe(ends), 0);
	fcntl(ends[1], F_SETFL, write_flags);
	fcntl(ends[1], F_SETPIPE_SZ, PIPE_SIZE);

	FILE *reader = fdopen(ends[0], "r");
	struct outlet *outlet = outlet_open(ends[1], CAPACITY);

	while (taken < CAPACITY && add_line(outlet, taken))
		taken++;
	assert_in_range(taken * LINE_SIZE, CAPACITY, CAPACITY + PIPE_SIZE);
	assert_false(outlet_wait(outlet, 10));
	for (int i = 0; i < taken; i++) {
		snprintf(expected, sizeof(expected), "%09d\n", i);
		assert_string_equal(fgets(line, sizeof(line), reader), expected);
	}
	assert_true(outlet_wait(outlet, TIMEOUT_MS));
	assert_int_equal(outlet_written(outlet), taken * LINE_SIZE);
	assert_true(add_line(outlet, 7));
	outlet_flush(outlet);
	assert_string_equal(fgets(line, sizeof(line), reader), "000000007\n");
	assert_true(outlet_wait(outlet, TIMEOUT_MS));
	outlet_close(outlet);
	fclose(reader);
	close(ends[1]);
}

static void a_stalled_reader_gets_what_fitted_in_order(void **state)
{
	(void)state;
	stall_and_recover(0);
}

static void a_descriptor_left_nonblocking_loses_nothing(void **state)
{
	(void)state;
	stall_and_recover(O_NONBLOCK);
}

static void a_closed_pipe_is_reported(void **state)
{
	(void)state;
	int ends[2];

	signal(SIGPIPE, SIG_IGN);
	assert_int_equal(pipe(ends), 0);
	close(ends[0]);

	struct outlet *outlet = outlet_open(ends[1], CAPACITY);

	assert_true(add_line(outlet, 1));
	assert_true(outlet_wait(outlet, TIMEOUT_MS));
	assert_int_equal(outlet_error(outlet), EPIPE);
	assert_false(add_line(outlet, 2));
	outlet_close(outlet);
	close(ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stalled_reader_gets_what_fitted_in_order),
		cmocka_unit_test(a_descriptor_left_nonblocking_loses_nothing),
		cmocka_unit_test(a_closed_pipe_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
