#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/console.h"
#include "collector/sinks.h"

static char out[16384], err[16384];

static void refuse_complaint(const char *format, ...)
{
	fail_msg("complaint: %s", format);
}

/* Points `fd` at a file in memory, and returns a copy of what it was. */
static int capture(int fd)
{
	int saved = dup(fd), file = memfd_create("capture", 0);

	fflush(NULL);
	dup2(file, fd);
	close(file);
	return saved;
}

static void restore(int fd, int saved, char *text, size_t size)
{
	memset(text, 0, size);

	ssize_t length = pread(fd, text, size - 1, 0);

	dup2(saved, fd);
	close(saved);
	assert_true(length >= 0);
}

/* Traces one callback, and the same unreadable traffic twice. */
static void trace(bool json, bool quiet)
{
	struct collector_settings settings = {.host = "web-1", .json = json, .quiet = quiet};
	struct signals signals = {0};
	struct console *console = console_open(&signals, refuse_complaint);
	int stdout_fd = capture(STDOUT_FILENO), stderr_fd = capture(STDERR_FILENO);
	struct sinks *sinks = sinks_open(&(struct sink_setup){
		.settings = &settings, .console = console, .complain = refuse_complaint});
	struct record record;

	assert_true(console_start(console) && sinks_start(sinks));
	sinks_begin(sinks);
	sinks_init_record(sinks, &record, RECORD_CALLBACK);
	record.callback.arrived_at = record.callback.total_us = 1000;
	snprintf(record.callback.path, sizeof(record.callback.path), "/pay");
	snprintf(record.callback.event_id, sizeof(record.callback.event_id), "evt_1");
	sinks_add(sinks, &record);
	sinks_init_record(sinks, &record, RECORD_UNSEEN);
	record.unseen = (struct unseen){2000, UNSEEN_NOT_HTTP, "app", 1};
	sinks_add(sinks, &record);
	sinks_add(sinks, &record);
	sinks_finish(sinks, 0, 1000000, 3);
	sinks_close(sinks);

	int error = console_close(console);

	restore(STDOUT_FILENO, stdout_fd, out, sizeof(out));
	restore(STDERR_FILENO, stderr_fd, err, sizeof(err));
	assert_int_equal(error, 0);
}

static void assert_parts(const char *text, const char *const *parts)
{
	for (const char *rest = text; *parts; rest += strlen(*parts++)) {
		rest = strstr(rest, *parts);
		if (!rest) {
			fail_msg("'%s' is missing or out of order in:\n%s", *parts, text);
			return;
		}
	}
}

#define assert_in_order(text, ...) assert_parts(text, (const char *const[]){__VA_ARGS__, NULL})

static void the_table_ends_with_the_summary_and_the_verdict(void **state)
{
	(void)state;
	trace(false, false);
	assert_in_order(out, "TIME", "/pay", "cannot see", "cannot see", "Summary: 1 callback",
			"2 unseen", "3 unbound", "Verdict: ");
	assert_string_equal(err, "");
}

static void json_leaves_the_text_to_stderr(void **state)
{
	(void)state;
	trace(true, false);
	assert_in_order(out, "\"callback\"", "\"unseen\"", "\"unseen\"", "\"summary\"", "web-1",
			"\"callbacks\":1", "\"unbound_probes\":3", "\"verdict\":\"");
	assert_null(strstr(out, "Summary"));
	assert_in_order(err, "hooklag: cannot see", "Summary: 1 callback", "Verdict: ");
	assert_null(strstr(err + 1, "hooklag: cannot see"));
}

static void quiet_prints_only_the_summary_in_either_form(void **state)
{
	(void)state;
	trace(false, true);
	assert_ptr_equal(strstr(out, "\nSummary: 1 callback"), out);
	assert_in_order(err, "hooklag: cannot see");
	trace(true, true);
	assert_in_order(out, "\"summary\"", "\"callbacks\":1");
	assert_string_equal(strchr(out, '\n'), "\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_table_ends_with_the_summary_and_the_verdict),
		cmocka_unit_test(json_leaves_the_text_to_stderr),
		cmocka_unit_test(quiet_prints_only_the_summary_in_either_form),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
