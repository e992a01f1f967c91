/* `doctor` takes what it says of a library from that library's descriptor. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "doctor/stamps.h"
#include "elf/libraries.h"

static struct doctor_stamp stamps[STAMP_COUNT];

static struct site site_of(const char *name, enum tls_call call)
{
	for (size_t i = 0; i < libraries_count; i++)
		for (int f = 0; f < library_function_count(libraries[i]); f++)
			if (!strcmp(libraries[i]->functions[f].name, name) &&
			    libraries[i]->functions[f].call == call)
				return (struct site){.library = i, .function = f};
	fail_msg("no library has %s", name);
	return (struct site){0};
}

/* Grades one edge server, whose one file has a site for this function. */
static void grade(enum role role, const char *name, enum tls_call call, const char *finding)
{
	struct doctor_file file = {.sites = {.count = 1, .list = {site_of(name, call)}}};
	struct doctor_server server = {.role = role, .file_count = 1, .tls_file = &file};
	struct doctor_servers servers = {&server, &file, 1, 1};
	struct doctor_findings findings = {&(struct doctor_finding){.code = finding}, !!finding};

	doctor_stamps_grade(stamps, &(struct target){0}, (bool[TARGET_PROBE_COUNT]){0}, &servers,
			    &findings);
}

static void test_a_handshake_is_exact_only_where_its_exit_is_probed(void **state)
{
	(void)state;
	grade(ROLE_PROXY, "SSL_do_handshake", TLS_HANDSHAKE, NULL);
	assert_int_equal(stamps[STAMP_TLS].quality, STAMP_EXACT);
	assert_string_equal(stamps[STAMP_TLS].why,
			    "SSL_do_handshake returns, if the port speaks TLS");

	grade(ROLE_PROXY, "SSL_do_handshake", TLS_HANDSHAKE_BEGIN, NULL);
	assert_int_equal(stamps[STAMP_TLS].quality, STAMP_INFERRED);
	grade(ROLE_PROXY, "crypto/tls.(*Conn).serverHandshake", TLS_HANDSHAKE, NULL);
	assert_int_equal(stamps[STAMP_TLS].quality, STAMP_INFERRED);
	grade(ROLE_APP, "SSL_do_handshake", TLS_HANDSHAKE, NULL);
	assert_int_equal(stamps[STAMP_TLS].quality, STAMP_INFERRED);
}

static void test_a_built_in_entry_is_named(void **state)
{
	(void)state;
	grade(ROLE_APP, "php:request__startup", TLS_NONE, NULL);
	assert_int_equal(stamps[STAMP_RECEIVED].quality, STAMP_EXACT);
	assert_string_equal(stamps[STAMP_RECEIVED].why, "PHP's request__startup probe");

	/* A proxy written in Go has the function too, but it is not the app's handler. */
	grade(ROLE_PROXY, "net/http.serverHandler.ServeHTTP", TLS_NONE, "app_not_connected");
	assert_int_equal(stamps[STAMP_RECEIVED].quality, STAMP_INFERRED);
	assert_string_equal(
		stamps[STAMP_RECEIVED].why,
		"the app's first read, unless it is Go or PHP; --entry names its handler");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_handshake_is_exact_only_where_its_exit_is_probed),
		cmocka_unit_test(test_a_built_in_entry_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
