#include <sanitizer/allocator_interface.h>
#include <stdio.h>
#include <string.h>

#include "tests/unit/transcript.h"

#define GET "GET / HTTP/1.1\r\n\r\n"
#define POST "POST /pay HTTP/1.1\r\nContent-Length: 2\r\n\r\n"
#define CHUNKED "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
#define EXPECTING "POST / HTTP/1.1\r\nExpect: 100-Continue\r\nContent-Length: 2\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
#define FORBIDDEN "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n"

static void start(size_t piece)
{
	transcript_start((struct transcript_options){.piece = piece});
}

static void keeps_a_connection_alive(void **state)
{
	(void)state;
	in_any_pieces(piece)
	{
		transcript_start((struct transcript_options){.piece = piece, .headers = true});
		ask("POST /pay?key=1 HTTP/1.1\r\nX-Sign:  a b \r\nEmpty:\r\nContent-Length: 2\r\n\r\n{}");
		answer(OK);
		assert_heard(
			"a:begin@0 a:[x-sign=a b] a:[empty=] a:[content-length=2] a:POST(/pay) "
			"a:>{} a:end@72 a:200 a:<ok a:done");
		assert_string_equal(transcript.head.protocol, "HTTP/1.1");
		assert_int_equal(transcript.head.content_length, 2);

		ask("\r\nGET / HTTP/1.0\r\n\r\n");
		answer(FORBIDDEN);
		assert_heard("b:begin@74 b:GET(/) b:end@92 b:403 b:done");
		assert_string_equal(transcript.head.protocol, "HTTP/1.0");
		assert_int_equal(transcript.head.content_length, -1);
	}
}

static void takes_bare_line_feeds_as_nginx_does(void **state)
{
	(void)state;
	start(0);
	ask("POST / HTTP/1.1\nHost: shop\nContent-Length: 2\n\n{}");
	assert_heard("a:begin@0 a:POST(/) a:>{} a:end@48");
}

static void removes_chunking_and_trailers(void **state)
{
	(void)state;
	in_any_pieces(piece)
	{
		transcript_start((struct transcript_options){.piece = piece, .headers = true});
		ask(CHUNKED "2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: 1\r\n\r\n");
		answer("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
		       "1\r\no\r\n1\r\nk\r\n0\r\n\r\n");
		assert_heard("a:begin@0 a:[transfer-encoding=chunked] a:POST(/) a:>hello a:end@83 "
			     "a:200z a:<ok a:done");
	}
}

static void answers_pipelined_requests_in_order_and_knows_which_have_no_body(void **state)
{
	(void)state;
	in_any_pieces(piece)
	{
		start(piece);
		ask("HEAD / HTTP/1.1\r\n\r\n" GET GET GET);
		transcript_take();
		answer("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"
		       "HTTP/1.1 204 No Content\r\n\r\n"
		       "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n" OK);
		assert_heard("a:200 a:done b:204 b:done c:304 c:done d:200 d:<ok d:done");
	}
}

static void gives_one_exchange_for_100_continue(void **state)
{
	(void)state;
	in_any_pieces(piece)
	{
		start(piece);
		ask(EXPECTING);
		assert_true(transcript.head.expects_continue);
		answer("HTTP/1.1 100 Continue\r\n\r\n");
		ask("{}");
		answer(OK);
		assert_heard("a:begin@0 a:POST(/) a:100 a:>{} a:end@62 a:200 a:<ok a:done");
	}
}

static void follows_a_refused_sender_whether_or_not_it_sends_its_body(void **state)
{
	(void)state;
	transcript_start((struct transcript_options){.early = true});
	ask(EXPECTING);
	answer(FORBIDDEN);
	ask(EXPECTING);
	answer(FORBIDDEN);
	ask("{}" GET);
	assert_heard("a:begin@0 a:POST(/) a:403 a:done b:begin@60 b:POST(/) b:403 b:done "
		     "c:begin@122 c:GET(/) c:end@140");
}

static void reads_on_after_an_early_answer_only_if_asked_to(void **state)
{
	(void)state;
	for (int early = 0; early <= 1; early++) {
		transcript_start((struct transcript_options){.early = early});
		ask(POST);
		transcript_take();
		answer(FORBIDDEN);
		ask("{}" GET);
		answer(OK);
		assert_heard(
			early ? "a:403 a:early a:>{} a:end@43 b:begin@43 b:GET(/) b:end@61 b:200 b:<ok b:done"
			      : "a:403 a:done b:begin@43 b:GET(/) b:end@61 b:200 b:<ok b:done");
	}
}

static void ends_a_response_at_the_close_only_if_nothing_else_delimits_it(void **state)
{
	(void)state;
	start(0);
	ask(GET);
	answer("HTTP/1.0 200 OK\r\n\r\nok");
	transcript_feed(PROTOCOL_RESPONSES, NULL, 5000);
	protocol_close(transcript.protocol, NULL);
	assert_heard("a:begin@0 a:GET(/) a:end@18 a:200 a:<ok a:done");

	start(0);
	ask(GET);
	answer("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok");
	protocol_close(transcript.protocol, NULL);
	assert_heard("a:begin@0 a:GET(/) a:end@18 a:200 a:<ok");
}

static void stops_at_an_upgrade_that_the_server_accepts(void **state)
{
	(void)state;
	start(0);
	for (int i = 0; i < 2; i++) {
		ask("GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
		if (!i)
			answer(FORBIDDEN);
	}
	answer("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n\x81");
	ask(GET);
	assert_heard(
		"a:begin@0 a:GET(/) a:end@59 a:403 a:done b:begin@59 b:GET(/) b:end@118 b:101 b:done");
	assert_int_equal(protocol_state(transcript.protocol), PROTOCOL_UPGRADED);

	start(0);
	ask("CONNECT shop:443 HTTP/1.1\r\n\r\n");
	answer("HTTP/1.1 200 OK\r\n\r\n");
	ask(GET);
	assert_heard("a:begin@0 a:CONNECT() a:end@29 a:200 a:done");
}

static void hears_nothing_in_other_protocols(void **state)
{
	(void)state;
	static const char *const openings[] = {
		"SSH-2.0-OpenSSH\r\n", "GET key\r\n",
		"\x16\x03\x01\x02",    "*1\r\n$4\r\nPING\r\n",
		"EHLO shop\r\n",       "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"};

	for (size_t i = 0; i < sizeof(openings) / sizeof(openings[0]); i++)
		in_any_pieces(piece)
		{
			start(piece);
			transcript_feed(PROTOCOL_REQUESTS, openings[i], strlen(openings[i]));
			ask(GET);
			assert_heard("");
			assert_int_equal(protocol_state(transcript.protocol), PROTOCOL_FOREIGN);
		}

	start(0);
	ask(GET "\x01garbage");
	answer(OK);
	answer("HTTP/1.1 400 Bad Request\r\n\r\n");
	assert_heard("a:begin@0 a:GET(/) a:end@18 a:200 a:<ok a:done");
}

static void gives_a_malformed_request_its_answer(void **state)
{
	(void)state;
	start(0);
	ask("POST / HTTP/1.1\r\nContent-Length: many\r\n\r\n");
	ask("its body");
	answer("HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n");
	ask(GET);
	assert_heard("a:begin@0 a:400 a:done b:begin@49 b:GET(/) b:end@67");
}

static void joins_midway_at_the_next_request(void **state)
{
	(void)state;
	transcript_start((struct transcript_options){.midway = true});
	ask("the rest of a body, with GET / HTTP/1.1\r\n\r\n");
	ask("TAIL");
	answer(OK);
	assert_int_equal(protocol_state(transcript.protocol), PROTOCOL_SEARCHING);
	ask(GET);
	answer(FORBIDDEN);
	assert_heard("a:begin@47 a:GET(/) a:end@65 a:403 a:done");
}

static void recovers_from_a_gap_without_taking_the_old_answer(void **state)
{
	(void)state;
	start(0);
	ask(POST);
	protocol_lose(transcript.protocol, NULL);
	answer(OK);
	ask("POST / HT");
	transcript_feed(PROTOCOL_REQUESTS, NULL, 50);
	answer(OK);
	ask(GET);
	answer(FORBIDDEN);
	assert_heard(
		"a:begin@0 a:POST(/pay) a:lost b:begin@41 b:lost c:begin@100 c:GET(/) c:end@118 c:403 c:done");
}

static void counts_through_bodies_that_were_not_captured(void **state)
{
	(void)state;
	start(0);
	ask("POST / HTTP/1.1\r\nContent-Length: 100000002\r\n\r\n{}");
	assert_int_equal(protocol_skippable(transcript.protocol, PROTOCOL_REQUESTS), 100000000);
	transcript_feed(PROTOCOL_REQUESTS, NULL, 100000000);
	assert_int_equal(protocol_skippable(transcript.protocol, PROTOCOL_REQUESTS), 0);
	answer("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n100\r\n");
	assert_int_equal(protocol_skippable(transcript.protocol, PROTOCOL_RESPONSES), 256);
	transcript_feed(PROTOCOL_RESPONSES, NULL, 256);
	answer("\r\n0\r\n\r\n");
	assert_heard("a:begin@0 a:POST(/) a:>{} a:end@100000048 a:200 a:done");
	assert_int_equal(transcript.uncaptured, 100000256);
}

#define CHUNKED_OK "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

static void ends_an_answer_whose_chunks_were_not_captured_at_its_last_chunk(void **state)
{
	(void)state;
	in_any_pieces(size)
	{
		start(size);
		ask(GET);
		answer(CHUNKED_OK);
		transcript_feed(PROTOCOL_RESPONSES, NULL, 5000);
		answer("x\r\n10\r\n\r\nabcdefghijklmn\r");
		assert_heard("a:begin@0 a:GET(/) a:end@18 a:200");
		assert_true(protocol_answer_is_adrift(transcript.protocol));
		answer("\n0\r\n\r\n");
		assert_heard("a:done");
		assert_false(protocol_answer_is_adrift(transcript.protocol));
	}
}

static void ends_an_answer_that_was_not_captured_at_the_next_request_or_the_close(void **state)
{
	(void)state;
	start(0);
	ask(GET);
	transcript_feed(PROTOCOL_RESPONSES, NULL, 100);
	ask(GET);
	assert_heard("a:begin@0 a:GET(/) a:end@18 a:0 a:done b:begin@18 b:GET(/) b:end@36");
	answer("HTTP/1.1 403 Forbidden\r\nContent-");
	transcript_feed(PROTOCOL_RESPONSES, NULL, 100);
	protocol_close(transcript.protocol, NULL);
	assert_heard("b:403 b:done");
}

static void answers_a_request_whose_chunks_were_not_captured(void **state)
{
	(void)state;
	start(0);
	ask("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
	transcript_feed(PROTOCOL_REQUESTS, NULL, 1000);
	answer(FORBIDDEN);
	ask(GET);
	answer(FORBIDDEN);
	assert_heard(
		"a:begin@0 a:POST(/) a:403 a:done b:begin@1047 b:GET(/) b:end@1065 b:403 b:done");
}

static void loses_pipelined_answers_that_were_not_captured(void **state)
{
	(void)state;
	start(0);
	ask(GET GET);
	transcript_take();
	transcript_feed(PROTOCOL_RESPONSES, NULL, 100);
	assert_heard("a:lost b:lost");
}

static void keeps_the_authority_and_the_query_out_of_the_path(void **state)
{
	(void)state;
	start(0);
	ask("GET /a?b HTTP/1.1\r\n\r\n");

	uint64_t hash = transcript.head.target_hash;

	ask("GET /a?c HTTP/1.1\r\n\r\n");
	assert_int_not_equal(transcript.head.target_hash, hash);
	transcript_take();
	ask("GET http://user:secret@shop/a?b#c HTTP/1.1\r\n\r\n");
	assert_heard("c:begin@42 c:GET(/a) c:end@88");
	assert_int_equal(transcript.head.target_hash, hash);
}

static void cuts_long_targets_and_values_and_leaves_out_long_names(void **state)
{
	(void)state;
	char request[16384], expected[4096];

	transcript_start((struct transcript_options){.headers = true});
	transcript_feed(PROTOCOL_REQUESTS, request,
			snprintf(request, sizeof(request),
				 "GET /%05000d HTTP/1.1\r\n%0*d: 1\r\na: %05000d\r\n\r\n", 0,
				 PROTOCOL_NAME_MAX + 1, 0, 0));
	snprintf(expected, sizeof(expected), "a:begin@0 a:[a=%0*d] a:GET(/%0*d) a:end@%zu",
		 PROTOCOL_VALUE_MAX, 0, PROTOCOL_TARGET_MAX - 1, 0, strlen(request));
	assert_heard(expected);
}

static void refuses_requests_past_the_limit_and_stays_in_step(void **state)
{
	(void)state;
	start(0);
	for (int i = 0; i < PROTOCOL_EXCHANGES_MAX + 2; i++)
		ask(GET);
	assert_int_equal(transcript.aborted, 2);
	for (int i = 0; i < PROTOCOL_EXCHANGES_MAX + 2; i++)
		answer(OK);
	assert_int_equal(transcript.ended, PROTOCOL_EXCHANGES_MAX);
	transcript_take();
	ask(GET);
	answer(FORBIDDEN);
	assert_heard("m:begin@18468 m:GET(/) m:end@18486 m:403 m:done");
	assert_in_range(protocol_memory(transcript.protocol), 1, 450);
}

static size_t allocations;

static void count_allocation(const volatile void *block, size_t size)
{
	allocations += block && size;
}

static void ignore_free(const volatile void *block)
{
	(void)block;
}

static void allocates_nothing_for_a_request_and_stays_small_when_idle(void **state)
{
	(void)state;
	start(0);
	ask("POST / HTTP/1.1\r\nSlow");
	assert_in_range(protocol_memory(transcript.protocol), 2000, 3000);
	ask(": 1\r\n\r\n");
	answer(OK);
	assert_in_range(protocol_memory(transcript.protocol), 1, 450);

	assert_true(__sanitizer_install_malloc_and_free_hooks(count_allocation, ignore_free));
	for (int i = 0; i < 100; i++) {
		ask(POST "{}");
		answer(OK);
	}
	assert_int_equal(allocations, 0);
	assert_int_equal(transcript.ended, 101);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_a_connection_alive),
		cmocka_unit_test(takes_bare_line_feeds_as_nginx_does),
		cmocka_unit_test(removes_chunking_and_trailers),
		cmocka_unit_test(answers_pipelined_requests_in_order_and_knows_which_have_no_body),
		cmocka_unit_test(gives_one_exchange_for_100_continue),
		cmocka_unit_test(follows_a_refused_sender_whether_or_not_it_sends_its_body),
		cmocka_unit_test(reads_on_after_an_early_answer_only_if_asked_to),
		cmocka_unit_test(ends_a_response_at_the_close_only_if_nothing_else_delimits_it),
		cmocka_unit_test(stops_at_an_upgrade_that_the_server_accepts),
		cmocka_unit_test(hears_nothing_in_other_protocols),
		cmocka_unit_test(gives_a_malformed_request_its_answer),
		cmocka_unit_test(joins_midway_at_the_next_request),
		cmocka_unit_test(recovers_from_a_gap_without_taking_the_old_answer),
		cmocka_unit_test(counts_through_bodies_that_were_not_captured),
		cmocka_unit_test(ends_an_answer_whose_chunks_were_not_captured_at_its_last_chunk),
		cmocka_unit_test(
			ends_an_answer_that_was_not_captured_at_the_next_request_or_the_close),
		cmocka_unit_test(answers_a_request_whose_chunks_were_not_captured),
		cmocka_unit_test(loses_pipelined_answers_that_were_not_captured),
		cmocka_unit_test(keeps_the_authority_and_the_query_out_of_the_path),
		cmocka_unit_test(cuts_long_targets_and_values_and_leaves_out_long_names),
		cmocka_unit_test(refuses_requests_past_the_limit_and_stays_in_step),
		cmocka_unit_test(allocates_nothing_for_a_request_and_stays_small_when_idle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
