/* What `doctor` says of a library, and its rules for requests that have not been answered. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/array.h"
#include "discover/holding.h"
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

/* A connection on which each end has sent three segments, with no late acknowledgement. */
static struct tcp_counters spoke(uint32_t since_received_ms, uint32_t since_sent_ms)
{
	return (struct tcp_counters){
		.since_received_ms = since_received_ms,
		.since_sent_ms = since_sent_ms,
		.since_acked_ms =
			since_sent_ms < since_received_ms ? since_sent_ms : since_received_ms,
		.segments_sent = 3,
		.segments_received = 3,
		.bytes_sent = 900,
		.bytes_received = 900,
	};
}

static void test_a_turn_goes_by_who_spoke_last(void **state)
{
	static const struct {
		uint32_t since_received_ms, since_sent_ms;
		enum turn turn;
	} cases[] = {
		{1996, 9000, TURN_ANSWERED},	     {2000, 9000, TURN_SENDER_LAST},
		{5000, 5040, TURN_SENDER_JUST_LAST}, {5000, 5000, TURN_TIED},
		{5000, 4996, TURN_SERVER_JUST_LAST}, {5000, 4500, TURN_ANSWERED},
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct tcp_counters counters =
			spoke(cases[i].since_received_ms, cases[i].since_sent_ms);

		assert_int_equal(turns_of_accepted(&counters, NULL), cases[i].turn);
	}

	struct tcp_counters tied = spoke(5000, 5000), acked_late = tied, pongs = spoke(5000, 9000);
	struct tcp_counters proxy_header = {
		.since_received_ms = 5000, .segments_received = 1, .bytes_received = 56};

	acked_late.since_acked_ms = 4960;
	assert_int_equal(turns_of_accepted(&acked_late, NULL), TURN_SERVER_JUST_LAST);
	assert_int_equal(turns_of_accepted(&tied, &acked_late), TURN_SENDER_JUST_LAST);
	pongs.segments_received = 100;
	assert_int_equal(turns_of_accepted(&pongs, NULL), TURN_ANSWERED);
	assert_int_equal(turns_of_accepted(&proxy_header, NULL), TURN_ANSWERED);
}

static void test_a_call_is_only_as_sure_as_its_protocol_allows(void **state)
{
	struct tcp_counters asked = spoke(9000, 5000), tied = spoke(5000, 5000);

	(void)state;
	assert_int_equal(turns_of_call(&asked, SERVICE_POSTGRESQL, READER_LOOP, false),
			 ASKING_QUERY);
	/* An idle pool's last message may have closed a prepared statement. */
	assert_int_equal(turns_of_call(&asked, SERVICE_MYSQL, READER_LOOP, false), ASKING_PERHAPS);
	assert_int_equal(turns_of_call(&asked, SERVICE_MYSQL, READER_NONE, false), ASKING_NONE);
	assert_int_equal(turns_of_call(&asked, SERVICE_MYSQL, READER_THREAD, false), ASKING_QUERY);
	/* BLPOP, and LISTEN that was answered within a tick. */
	assert_int_equal(turns_of_call(&asked, SERVICE_REDIS, READER_THREAD, false), ASKING_NONE);
	assert_int_equal(turns_of_call(&tied, SERVICE_POSTGRESQL, READER_THREAD, false),
			 ASKING_NONE);
}

/* Judges quiet TLS connections that are 100 ms apart, and queries that followed the oldest ones. */
static size_t count_inferred(size_t connection_count, size_t query_count)
{
	struct held_connection connections[20];
	struct held_wait waits[20];
	size_t inferred = 0;

	for (size_t i = 0; i < ARRAY_SIZE(connections); i++) {
		connections[i] =
			(struct held_connection){.may_be_tls = true,
						 .turn = TURN_SERVER_JUST_LAST,
						 .reader = READER_LOOP,
						 .age_us = (9000 - 100 * (int64_t)i) * MS_US};
		waits[i] = (struct held_wait){.kind = ASKING_QUERY,
					      .us = connections[i].age_us - MS_US};
	}
	holding_judge(&(struct holding){.connections = connections,
					.waits = waits,
					.connection_count = connection_count,
					.wait_count = query_count},
		      &(struct held_edge){0});
	for (size_t i = 0; i < connection_count; i++)
		inferred += connections[i].evidence == EVIDENCE_INFERRED;
	return inferred;
}

static void test_one_slow_query_among_many_idle_connections_may_be_chance(void **state)
{
	(void)state;
	assert_int_equal(count_inferred(20, 0), 0);
	assert_int_equal(count_inferred(2, 1), 1);
	assert_int_equal(count_inferred(20, 1), 0);
	assert_int_equal(count_inferred(20, 5), 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_handshake_is_exact_only_where_its_exit_is_probed),
		cmocka_unit_test(test_a_built_in_entry_is_named),
		cmocka_unit_test(test_a_turn_goes_by_who_spoke_last),
		cmocka_unit_test(test_a_call_is_only_as_sure_as_its_protocol_allows),
		cmocka_unit_test(test_one_slow_query_among_many_idle_connections_may_be_chance),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
