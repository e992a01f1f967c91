#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "cli/trace_options.h"

static const struct cli_command command = {.name = "trace", .flags = trace_flags};
static struct trace_options options;
static char path[64], error[1024];

static void save(const char *text, size_t size)
{
	int fd = memfd_create("config", 0);

	assert_int_equal(write(fd, text, size), size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	trace_options_free(&options);
	options = (struct trace_options){.route_count = 1};
}

static bool read_config(const char *text)
{
	save(text, strlen(text));
	return trace_config_read(path, &options, error, sizeof(error));
}

static void assert_refused(const char *text, const char *words)
{
	assert_false(read_config(text));
	if (!strstr(error, words))
		fail_msg("'%s' is not in: %s", words, error);
}

static void every_spelling_gives_the_same_options(void **state)
{
	(void)state;
	static const char *const spellings[] = {
		"port = 443\nport = 80\njson = yes\nquiet = no\nmax-offset = 2s\n"
		"[bank]\npath = /pay\npaid-at = json:a.b\n",

		"\xef\xbb\xbf; title\r\n\r\n[Trace]\r\n  PORT=443, 80\r\n\tJSON\r\n  ntp =\r\n"
		"  Max_Offset : \"2s\"  # why\r\n[ provider \"bank\" ] ; ours\r\n"
		"  Path = '/pay' ; why\r\n  PaidAt = json:a.b",

		"[/pay]\rprovider=bank\rpaid at\xc2\xa0=\xc2\xa0json:a.b\r"
		"[hooklag]\r--port=443,80\r--json=True\r--max-offset=2 s\rdb = # none\r",
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		if (!read_config(spellings[i]))
			fail_msg("spelling %zu: %s", i, error);
		assert_int_equal(options.settings.target.port_count, 2);
		assert_int_equal(options.settings.target.ports[1], 80);
		assert_true(options.settings.json && !options.settings.quiet &&
			    !options.settings.ntp && !options.settings.db);
		assert_int_equal(options.settings.max_offset_us, 2000000);
		assert_int_equal(options.route_count, 2);
		assert_string_equal(options.routes[1].name, "bank");
		assert_string_equal(options.routes[1].path, "/pay");
		assert_string_equal(options.routes[1].paid_at, "json:a.b");
	}
}

static void long_lines_and_section_names_are_whole(void **state)
{
	(void)state;
	static char text[20000];

	snprintf(text, sizeof(text), "entry = %05000d\n[/%0300d]\nid = form:a\n", 1, 2);
	assert_true(read_config(text));
	assert_int_equal(strlen(options.settings.target.probes[TARGET_ENTRY]), 5000);
	assert_int_equal(strlen(options.routes[1].path), 301);
	snprintf(text, sizeof(text), "\nentry = %09000d\n", 1);
	assert_refused(text, ":2: the line is longer than");
}

/* INI readers commonly cut a line near 200 bytes. */
static void a_line_reads_alike_at_any_length(void **state)
{
	(void)state;
	static const int lengths[] = {196, 197, 198, 199, 200, 201, 8191};
	static char text[9000];

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		int digits = lengths[i] - (int)strlen("db = a#");

		snprintf(text, sizeof(text), "db = a#%0*d\njson # why\n", digits, 1);
		assert_true(read_config(text));
		assert_int_equal(strlen(options.settings.db), strlen("a#") + digits);
		assert_true(options.settings.json);
		snprintf(text, sizeof(text), "db%*s= 'x' #\n", lengths[i] - 9, "");
		assert_true(read_config(text));
		assert_string_equal(options.settings.db, "x");
	}
	snprintf(text, sizeof(text), "json%300s\n", "stray");
	assert_refused(text, "is not a flag");
	snprintf(text, sizeof(text), "db = %08187d\n", 1);
	assert_refused(text, ":1: the line is longer than 8191 bytes");
}

static void the_keys_of_ids_are_flags_and_keys_of_a_section(void **state)
{
	(void)state;
	assert_true(read_config("payment_id = json:p\nOrderId = json:o\n"
				"[/a]\npayment-id = form:p\norder id = form:o\nevent-id-only\n"
				"[/b]\nevent_id_only = No\n"));
	assert_string_equal(options.routes[0].payment_id, "json:p");
	assert_string_equal(options.routes[0].order_id, "json:o");
	assert_string_equal(options.routes[1].payment_id, "form:p");
	assert_string_equal(options.routes[1].order_id, "form:o");
	assert_true(options.routes[1].event_id_only);
	assert_false(options.routes[0].event_id_only || options.routes[2].event_id_only);
	assert_true(read_config("event-id-only = yes\n"));
	assert_true(options.routes[0].event_id_only);
	assert_refused("[/a]\nevent-id-only = orders\n", ":2: event-id-only cannot be 'orders'");
}

static void one_provider_may_have_two_routes(void **state)
{
	(void)state;
	assert_true(read_config("[stripe]\npath = /a\n[stripe]\npath = /b\n"));
	assert_int_equal(options.route_count, 3);
	assert_string_equal(options.routes[2].path, "/b");
}

static void a_mistake_is_named_with_its_line(void **state)
{
	(void)state;
	assert_refused("# a\r\nport = https\r\n", ":2: port cannot be 'https'; give a port");
	assert_refused("prot = 443\n", ":1: 'prot' is not a flag");
	assert_refused("port\n", "port needs a value");
	assert_refused("json = maybe\n", "give yes or no");
	assert_refused("db = a\n\ndb = b\n", ":3: db is already 'a'");
	assert_refused("db = \"a\n", "not closed");
	assert_refused("config = b\n", "cannot name another");
	assert_refused("type = json:t\n", "belongs in a provider's section");
	assert_refused("[/a]\nport = 1\n", ":2: port is a flag; move it");
	assert_refused("\n[stripe]\nid = json:id\n", ":2: [stripe] has no path");
	assert_refused("[/a]\n[b]\npath = /a\n", ":2: an earlier section has the path /a");
	assert_refused("[stripe\n", ":1: a section's name");
	assert_refused("\033[2J = 1\n", "\\x1b");
	save("\xff\xfep\0o\0", 6);
	assert_false(trace_config_read(path, &options, error, sizeof(error)));
	assert_non_null(strstr(error, "UTF-16"));
}

static void flags_win_over_the_file(void **state)
{
	(void)state;
	static const char text[] = "port = 1\npath = /a\nhost = file\ndb = kept\npid = 7\n";
	char *argv[] = {"trace", "--port=2", "--config", path, "--host=flag", "--netns=n", NULL};

	save(text, strlen(text));
	assert_int_equal(trace_options_read(&command, 6, argv, &options), CLI_DONE);
	assert_int_equal(options.settings.target.port_count, 1);
	assert_int_equal(options.settings.target.ports[0], 2);
	assert_int_equal(options.settings.target.pid, 0);
	assert_int_equal(options.paths.count, 1);
	assert_string_equal(options.settings.host, "flag");
	assert_string_equal(options.settings.db, "kept");
}

/* Reads the file, and the flag if there is one. */
static const struct target *target_of(const char *text, char *flag)
{
	char *argv[] = {"trace", "--config", path, flag, NULL};

	save(text, strlen(text));
	assert_int_equal(trace_options_read(&command, flag ? 4 : 3, argv, &options), CLI_DONE);
	return &options.settings.target;
}

static void a_flag_that_chooses_servers_replaces_the_files_choice(void **state)
{
	static const char wide[] =
		"port = 80\nnetns = Any\ncontainer = a\ncontainer =\ncontainer = 'b*'\n";
	const struct target *target = target_of(wide, NULL);

	(void)state;
	assert_true(target->any_netns && target->container_count == 2);
	assert_string_equal(target->containers[1], "b*");
	target = target_of(wide, "--container=c");
	assert_true(target->any_netns && target->container_count == 1);
	assert_string_equal(target->containers[0], "c");
	target = target_of(wide, "--netns=any");
	assert_true(target->any_netns && !target->container_count);
	target = target_of(wide, "--pid=7");
	assert_true(!target->any_netns && !target->container_count);
	target = target_of(wide, "--port=81");
	assert_true(target->any_netns && target->container_count == 2);
	target = target_of("port = 80\npid = 7\n", "--container=c");
	assert_true(target->any_netns && !target->pid);
	assert_refused("container = a, b\n", "repeat it");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_spelling_gives_the_same_options),
		cmocka_unit_test(long_lines_and_section_names_are_whole),
		cmocka_unit_test(a_line_reads_alike_at_any_length),
		cmocka_unit_test(the_keys_of_ids_are_flags_and_keys_of_a_section),
		cmocka_unit_test(one_provider_may_have_two_routes),
		cmocka_unit_test(a_mistake_is_named_with_its_line),
		cmocka_unit_test(flags_win_over_the_file),
		cmocka_unit_test(a_flag_that_chooses_servers_replaces_the_files_choice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
