#include <string.h>

#include "base/array.h"
#include "tests/unit/transcript.h"

/* Sends a header and these names and values, and returns how many bytes that was. */
static size_t send_variables(const char *const *texts)
{
	static uint8_t bytes[4 + UINT16_MAX];
	size_t used = 4;

	for (; *texts; texts++) {
		size_t length = strlen(*texts);

		bytes[used++] = length;
		bytes[used++] = length >> 8;
		used = (uint8_t *)mempcpy(bytes + used, *texts, length) - bytes;
	}
	bytes[1] = used - 4;
	bytes[2] = (used - 4) >> 8;
	transcript_feed(PROTOCOL_REQUESTS, bytes, used);
	return used;
}

#define variables(...) send_variables((const char *const[]){__VA_ARGS__, NULL})

static void begin(const char *method, const char *content_length)
{
	transcript_start((struct transcript_options){0});
	variables("REQUEST_METHOD", method, "CONTENT_LENGTH", content_length);
	transcript_take();
}

static void nginx_dialogue(void)
{
	variables("QUERY_STRING", "k", "REQUEST_METHOD", "POST", "CONTENT_TYPE", "j",
		  "CONTENT_LENGTH", "5", "REQUEST_URI", "/pay?k", "HTTPS", "", "", "",
		  "REMOTE_PORT", "40000", "HTTP_CONTENT_LENGTH", "5", "HTTP_X_SIGN", "abc",
		  "HTTP_X_EMPTY", "");
	ask("hello");
	assert_heard("a:begin@0 a:[content-type=j] a:[content-length=5] a:[x-sign=abc] "
		     "a:[x-empty=] a:POST(/pay) a:>hello a:end@196");
	assert_string_equal(transcript.head.protocol, "uwsgi");
	assert_int_equal(transcript.head.remote_port, 40000);
	answer("HTTP/1.1 403 No: never\r\nContent-Length: 2\r\n\r\nno");
	assert_heard("a:403 a:<no a:done");
}

static void reads_a_request_as_nginx_sends_it(void **state)
{
	transcript_every_split((struct transcript_options){.headers = true}, nginx_dialogue);
	assert_in_range(protocol_memory(transcript.protocol), 1, 450);
}

static void closing_dialogue(void)
{
	variables("REQUEST_METHOD", "GET", "REQUEST_URI", "/");
	answer("HTTP/1.1 100 Continue\r\n\r\nHTTP/2.0 200 OK\r\nA: b\r\n\r\nsuccess");
	assert_heard("a:begin@0 a:GET(/) a:end@41 a:100 a:200 a:<success");
	assert_int_equal(protocol_skippable(transcript.protocol, PROTOCOL_RESPONSES), UINT64_MAX);
	protocol_close(transcript.protocol, NULL);
	assert_heard("a:done");
}

static void ends_an_answer_of_undeclared_length_at_the_close(void **state)
{
	transcript_every_split((struct transcript_options){0}, closing_dialogue);
}

static void takes_no_close_for_the_end_of_an_unfinished_answer(void **state)
{
	static const char *const answers[] = {"", "HTTP/1.1 200 OK\r\n",
					      "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok"};

	for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
		begin("GET", "");
		transcript_feed(PROTOCOL_RESPONSES, answers[i], strlen(answers[i]));
		protocol_close(transcript.protocol, NULL);
		assert_int_equal(transcript.ended, 0);
	}
}

static void reads_each_kind_of_answer(void **state)
{
	static const char *const cases[][3] = {
		{"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", "a:200 a:done"},
		{"GET", "HTTP/1.0 204 No Content\r\n\r\n", "a:204 a:done"},
		{"GET", "HTTP/3.0 304 Not Modified\nContent-Length: 2\n\n", "a:304 a:done"},
		{"GET", "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nok", "a:200 a:<o a:done"},
		{"GET", "HTTP/1.1 201\r\nStatus: 500\r\nLocation: /\r\n\r\n", "a:201"},
		{"GET", "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n", "a:200z"},
		{"GET", "HTTP/1.1 101 Switching\r\n\r\nframes", "a:101 a:done"},
		{"GET", "Content-Type: a\r\nStatus: 404 None\r\n\r\n", "a:404"},
		{"GET", "Location: /\r\n\r\n", "a:302"},
		{"GET", "HTTP/1.1 soon\r\n\r\n", "a:0"},
		{"GET", "HTTP/1.1 20000000000000000000\r\n\r\n", "a:0"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		begin(cases[i][0], "");
		transcript_feed(PROTOCOL_RESPONSES, cases[i][1], strlen(cases[i][1]));
		assert_heard(cases[i][2]);
	}
}

static void skips_a_body_that_was_sent_from_a_file(void **state)
{
	begin("POST", "5000000000");
	assert_int_equal(protocol_skippable(transcript.protocol, PROTOCOL_REQUESTS), 5000000000);
	transcript_feed(PROTOCOL_REQUESTS, NULL, 5000000000);
	assert_heard("a:end@5000000054");
}

static void takes_no_body_for_a_request_after_an_early_answer(void **state)
{
	begin("POST", "25");
	answer("HTTP/1.1 413 Large\r\nContent-Length: 0\r\n\r\n");
	assert_int_equal(variables("REQUEST_METHOD", "GET"), 25);
	assert_heard("a:413 a:done");
	variables("REQUEST_METHOD", "PUT");
	assert_heard("b:begin@71 b:PUT() b:end@96");
}

static void cuts_what_is_too_long(void **state)
{
	static char text[20000];

	memset(text, '/', sizeof(text) - 1);
	transcript_start((struct transcript_options){0});
	variables("HTTP_X_LONG", text, text, "a", "REQUEST_URI", text, "REQUEST_METHOD", "GET");
	assert_in_range(transcript.head.path_length, 1, PROTOCOL_TARGET_MAX);
	assert_non_null(strstr(transcript_take(), "a:GET(/"));
	assert_in_range(protocol_memory(transcript.protocol), 1, 450);
}

static void leaves_out_a_variable_that_overruns_the_packet(void **state)
{
	transcript_start((struct transcript_options){.headers = true});
	ask("\0\40\0\0\16\0REQUEST_METHOD\3\0GET\6\0HTTP_A\xff\xffz"
	    "more");
	assert_heard("a:begin@0 a:GET() a:end@36");
}

static void gives_up_on_a_head_that_was_not_captured(void **state)
{
	transcript_start((struct transcript_options){0});
	ask("\0\40\0\0\16\0REQUEST_METHOD");
	transcript_feed(PROTOCOL_REQUESTS, NULL, 16);
	assert_heard("a:begin@0 a:lost");
	begin("GET", "0");
	transcript_feed(PROTOCOL_RESPONSES, NULL, 16);
	assert_heard("a:lost");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_a_request_as_nginx_sends_it),
		cmocka_unit_test(ends_an_answer_of_undeclared_length_at_the_close),
		cmocka_unit_test(takes_no_close_for_the_end_of_an_unfinished_answer),
		cmocka_unit_test(reads_each_kind_of_answer),
		cmocka_unit_test(skips_a_body_that_was_sent_from_a_file),
		cmocka_unit_test(takes_no_body_for_a_request_after_an_early_answer),
		cmocka_unit_test(cuts_what_is_too_long),
		cmocka_unit_test(leaves_out_a_variable_that_overruns_the_packet),
		cmocka_unit_test(gives_up_on_a_head_that_was_not_captured),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
