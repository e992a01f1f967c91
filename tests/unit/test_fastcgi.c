#include <string.h>

#include "tests/unit/transcript.h"

enum {
	BEGIN = 1,
	ABORT,
	END,
	PARAMS,
	STDIN,
	STDOUT,
	STDERR
};

static void send_record(int kind, int id, const void *content, size_t length)
{
	uint8_t padding = -length % 8;
	uint8_t bytes[4096] = {1, kind, 0, id, length >> 8, length, padding};

	memcpy(bytes + 8, content, length);
	transcript_feed(kind == END || kind >= STDOUT ? PROTOCOL_RESPONSES : PROTOCOL_REQUESTS,
			bytes, 8 + length + padding);
}

#define record(kind, literal) send_record(kind, 1, literal, sizeof(literal) - 1)
#define EIGHT_BYTES "\0\1\0\0\0\0\0\0"

static void begin_get(void)
{
	record(BEGIN, EIGHT_BYTES);
	record(PARAMS, "\16\3REQUEST_METHODGET\13\2SCRIPT_NAME/s\16\0CONTENT_LENGTH");
	record(PARAMS, "");
}

static void reads_a_request_as_nginx_sends_it_and_php_fpm_reads_it(void **state)
{
	(void)state;
	in_any_pieces(piece)
	{
		transcript_start((struct transcript_options){.piece = piece, .headers = true});
		record(BEGIN, EIGHT_BYTES);
		record(PARAMS, "\16\4REQUEST_METHODPOST\14\1CONTENT_TYPEj\16\1CONTENT_LENGTH5"
			       "\13\2SCRIPT_NAME/s\13\6REQUEST_URI/pay?k\13\5REMOTE_PORT40000"
			       "\21\1HTTP_CONTENT_TYPEj\13\200\0");
		record(PARAMS, "\0\3HTTP_X_SIGNabc");
		record(PARAMS, "");
		record(STDIN, "he");
		record(STDIN, "llo");
		assert_heard("a:begin@0 a:[content-type=j] a:[content-length=5] a:[x-sign=abc] "
			     "a:POST(/pay) a:>hello a:end@211");
		assert_string_equal(transcript.head.protocol, "FastCGI");
		assert_int_equal(transcript.head.remote_port, 40000);

		record(STDERR, "Status: 500\r\n\r\n");
		record(STDOUT, "Content-type: text/html\r\nSta");
		record(STDOUT, "tus: 403 Forbidden\r\n\r\nno");
		record(END, EIGHT_BYTES);
		record(STDIN, "");
		assert_heard("a:403 a:<no a:done");
	}
}

static void takes_the_status_that_cgi_implies(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{"Content-type: text/html\r\n\r\nok", "200 "},
		{"Location: /next\n\n", "302 "},
		{"Location: /next\r\nstatus:201\r\n\r\n", "201 "},
		{"Content-Encoding: gzip\r\n\r\n", "200z "},
		{"Status: soon\r\n\r\n", "0 "},
		{"", "0 "},
	};

	transcript_start((struct transcript_options){0});
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		begin_get();
		assert_non_null(strstr(transcript_take(), "GET(/s)"));
		send_record(STDOUT, 1, cases[i][0], strlen(cases[i][0]));
		record(END, EIGHT_BYTES);
		assert_memory_equal(transcript_take() + 2, cases[i][1], strlen(cases[i][1]));
		assert_int_equal(transcript.ended, i + 1);
	}
	assert_in_range(protocol_memory(transcript.protocol), 1, 450);
}

static void ends_a_body_of_undeclared_length_at_the_empty_record(void **state)
{
	(void)state;
	transcript_start((struct transcript_options){0});
	ask("\1\11\0\0\0\0\0\0");
	record(BEGIN, EIGHT_BYTES);
	record(PARAMS, "\16\4REQUEST_METHODPOST");
	record(PARAMS, "");
	ask("\1\5\0\1\377\370\0\0");
	assert_int_equal(protocol_skippable(transcript.protocol, PROTOCOL_REQUESTS), 65528);
	transcript_feed(PROTOCOL_REQUESTS, NULL, 65528);
	assert_heard("a:begin@8 a:POST()");
	record(STDIN, "");
	assert_heard("a:end@65608");
	assert_int_equal(transcript.uncaptured, 65528);
}

static void joins_midway_and_reports_an_abort(void **state)
{
	(void)state;
	transcript_start((struct transcript_options){.midway = true});
	record(STDIN, "old");
	record(END, EIGHT_BYTES);
	begin_get();
	record(ABORT, "");
	record(END, EIGHT_BYTES);
	assert_heard("a:begin@16 a:GET(/s) a:end@104 a:client-reset");
}

static void gives_up_the_older_of_two_multiplexed_requests(void **state)
{
	(void)state;
	transcript_start((struct transcript_options){0});
	begin_get();
	transcript_take();
	send_record(BEGIN, 2, EIGHT_BYTES, 8);
	record(STDOUT, "Status: 500\r\n\r\n");
	record(END, EIGHT_BYTES);
	assert_heard("a:lost b:begin@88");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_a_request_as_nginx_sends_it_and_php_fpm_reads_it),
		cmocka_unit_test(takes_the_status_that_cgi_implies),
		cmocka_unit_test(ends_a_body_of_undeclared_length_at_the_empty_record),
		cmocka_unit_test(joins_midway_and_reports_an_abort),
		cmocka_unit_test(gives_up_the_older_of_two_multiplexed_requests),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
