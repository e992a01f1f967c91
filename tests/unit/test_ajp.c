#include <string.h>

#include "base/array.h"
#include "tests/unit/transcript.h"

static void send_packet(enum protocol_direction direction, const void *content, size_t length)
{
	static uint8_t bytes[4 + UINT16_MAX];

	bytes[0] = direction == PROTOCOL_REQUESTS ? 0x12 : 'A';
	bytes[1] = direction == PROTOCOL_REQUESTS ? 0x34 : 'B';
	bytes[2] = length >> 8;
	bytes[3] = length;
	memcpy(bytes + 4, content, length);
	transcript_feed(direction, bytes, 4 + length);
}

#define from_proxy(literal) send_packet(PROTOCOL_REQUESTS, literal, sizeof(literal) - 1)
#define from_app(literal) send_packet(PROTOCOL_RESPONSES, literal, sizeof(literal) - 1)

/* A request up to its count of headers. The sender's name is a null string. */
#define FORWARD(method) "\2" method "\0\10HTTP/1.1\0\0\4/pay\0\0\3::1\0\xff\xff\0\4shop\0\1\xbb\1"
#define GET FORWARD("\2") "\0\0\xff"
#define POST(digit) FORWARD("\4") "\0\1\xa0\10\0\1" digit "\0\xff"
#define OK "\4\0\xc8\0\2OK\0\0\0"
#define OK_OF(digit) "\4\0\xc8\0\2OK\0\0\1\xa0\3\0\1" digit "\0"
#define GET_BODY_CHUNK "\6\x1f\xfa"
#define FLUSH "\3\0\0\0"
#define END "\5\1"

static void apache_dialogue(void)
{
	from_proxy("\12");
	from_app("\11");
	from_proxy(
		FORWARD("\4") "\0\4\xa0\7\0\1j\0\0\6X-Sign\0\0\3xyz\0\0\1Z\0\0\0\0\xa0\10\0\0015\0"
			      "\14\0\6SECRET\0\5\0\1k\0\13\1\0"
			      "\12\0\17AJP_REMOTE_PORT\0\0\00540000\0"
			      "\12\0\1n\0\0\0011\0\xff");
	from_proxy("\0\2he");
	assert_heard("ping pong a:begin@5 a:[content-type=j] a:[x-sign=xyz] a:[z=] "
		     "a:[content-length=5] a:POST(/pay) a:>he a:unasked");
	assert_string_equal(transcript.head.protocol, "AJP");
	assert_int_equal(transcript.head.remote_port, 40000);
	from_app(GET_BODY_CHUNK);
	from_proxy("\0\3llo");
	assert_heard("a:asked a:>llo a:end@155");

	from_app("\4\1\x93\0\0\0\0\2\xa0\7\0\3s=1\0\0\20Content-Encoding\0\0\4gzip\0");
	from_app("\3\0\1n\0");
	from_app(FLUSH);
	from_app("\3\0\1o\0");
	assert_heard("a:403z a:<no");
	from_app(END);
	from_proxy(GET);
	from_app(OK);
	from_app(END);
	assert_heard("a:done b:begin@155 b:GET(/pay) b:end@200 b:200 b:done");
}

static void reads_requests_as_apache_sends_them(void **state)
{
	transcript_every_split((struct transcript_options){.headers = true, .turns = true},
			       apache_dialogue);
	assert_in_range(protocol_memory(transcript.protocol), 1, 450);
}

static void hashes_the_target_as_http_does(void **state)
{
	transcript_start((struct transcript_options){0});
	ask("GET /pay?k=v HTTP/1.1\r\n\r\n");

	uint64_t hash = transcript.head.target_hash;

	transcript_start((struct transcript_options){0});
	from_proxy(FORWARD("\2") "\0\0\14\0\6SECRET\0\5\0\3k=v\0\xff");
	assert_int_equal(transcript.head.target_hash, hash);
}

static void chunked_dialogue(void)
{
	from_proxy(FORWARD("\xff") "\0\1\0\21Transfer-Encoding\0\0\7chunked\0\15\0\5PATCH\0\xff");
	from_app(GET_BODY_CHUNK);
	from_proxy("\0\2{}");
	from_app(GET_BODY_CHUNK);
	from_proxy("\0\0");
	assert_heard("a:begin@0 a:PATCH(/pay) a:unasked a:asked a:>{} a:unasked a:asked a:end@98");
}

static void ends_a_chunked_upload_at_an_empty_piece(void **state)
{
	transcript_every_split((struct transcript_options){.turns = true}, chunked_dialogue);
	/* mod_jk's has no length at all. */
	transcript_start((struct transcript_options){0});
	from_proxy(FORWARD("\4") "\0\0\xff");
	from_app(GET_BODY_CHUNK);
	from_proxy("");
	assert_heard("a:begin@0 a:POST(/pay) a:end@49");
}

static void takes_no_piece_of_a_body_for_a_request(void **state)
{
	uint8_t piece[2 + 0x204] = GET;

	piece[1] = 4;
	transcript_start((struct transcript_options){0});
	from_proxy(FORWARD("\4") "\0\1\xa0\10\0\003516\0\xff");
	send_packet(PROTOCOL_REQUESTS, piece, sizeof(piece));
	assert_non_null(strstr(transcript_take(), "a:end@575"));
	assert_int_equal(transcript.begun, 1);

	/* The app may ask for more after the end. */
	from_app(GET_BODY_CHUNK);
	from_proxy("\0\0");
	from_app(END);
	from_proxy(GET);
	assert_heard("a:0 a:done b:begin@581 b:GET(/pay) b:end@626");
}

static void ends_an_answer_with_its_declared_body(void **state)
{
	transcript_start((struct transcript_options){0});
	from_proxy(GET);
	from_app(OK_OF("2"));
	from_app("\3\0\2ok\0");
	assert_heard("a:begin@0 a:GET(/pay) a:end@45 a:200 a:<ok a:done");
	from_app(FLUSH);
	from_app(END);
	from_proxy(FORWARD("\3") "\0\0\xff");
	from_app(OK_OF("2"));
	assert_heard("b:begin@45 b:HEAD(/pay) b:end@90 b:200 b:done");
}

static void reads_the_piece_that_is_due_after_an_early_answer(void **state)
{
	transcript_start((struct transcript_options){.early = true});
	from_proxy(POST("2"));
	from_app(OK_OF("0"));
	from_proxy("\0\2id");
	from_app(END);
	assert_heard("a:begin@0 a:POST(/pay) a:200 a:early a:>id a:end@59");

	from_proxy(POST("9"));
	from_app(OK);
	from_app(END);
	from_proxy("\0\2id");
	assert_heard("b:begin@59 b:POST(/pay) b:200 b:early b:>id b:server-reset");

	from_proxy(POST("9"));
	from_proxy("\0\2id");
	from_app(OK);
	from_app(END);
	from_proxy(GET);
	assert_heard(
		"c:begin@118 c:POST(/pay) c:>id c:200 c:done d:begin@177 d:GET(/pay) d:end@222");
}

static void joins_a_pooled_connection_midway(void **state)
{
	transcript_start((struct transcript_options){.midway = true});
	from_proxy("\0\3old");
	from_app(OK);
	from_app(END);
	from_proxy(GET);
	from_app(OK);
	assert_heard("a:begin@9 a:GET(/pay) a:end@54 a:200");
}

static void skips_a_piece_that_was_not_captured_but_no_header(void **state)
{
	transcript_start((struct transcript_options){0});
	from_proxy(GET);
	from_app(OK);
	answer("AB\xff\xff\3\xff\xfb");
	assert_int_equal(protocol_skippable(transcript.protocol, PROTOCOL_RESPONSES), 0xfffb);
	transcript_feed(PROTOCOL_RESPONSES, NULL, 0xfffc);
	assert_int_equal(transcript.uncaptured, 0xfffb);
	assert_int_equal(transcript.aborted, 0);
	transcript_feed(PROTOCOL_RESPONSES, NULL, 4);
	assert_int_equal(transcript.aborted, 1);
}

static void cuts_what_is_too_long(void **state)
{
	static const char start[] = FORWARD("\2") "\0\1\0\1X\0\xea\x60";
	static uint8_t packet[sizeof(start) + 60001];

	memset(mempcpy(packet, start, sizeof(start) - 1), 'v', 60000);
	packet[sizeof(packet) - 1] = 0xff;
	transcript_start((struct transcript_options){0});
	send_packet(PROTOCOL_REQUESTS, packet, sizeof(packet));
	assert_heard("a:begin@0 a:GET(/pay) a:end@60052");
}

static void assert_lost_and_found_again(void)
{
	assert_int_equal(transcript.aborted, 1);
	assert_in_range(protocol_memory(transcript.protocol), 1, 450);
	from_proxy(GET);
	assert_non_null(strstr(transcript_take(), "b:GET(/pay)"));
	transcript_start((struct transcript_options){0});
}

static void gives_up_on_a_bad_packet(void **state)
{
	transcript_start((struct transcript_options){0});
	from_proxy(FORWARD("\2") "\0\0"); /* with no end */
	assert_lost_and_found_again();
	from_proxy(FORWARD("\2") "\xff\xff\xa0\1\0\1x\0\xff"); /* with fewer headers than it says */
	assert_lost_and_found_again();
	from_proxy(POST("9"));
	from_proxy("\0\11short");
	assert_lost_and_found_again();
	from_proxy(GET);
	answer("HTTP/1.1 400 Bad Request\r\n\r\n");
	assert_lost_and_found_again();
	from_proxy(GET);
	from_app("\77");
	assert_lost_and_found_again();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_requests_as_apache_sends_them),
		cmocka_unit_test(hashes_the_target_as_http_does),
		cmocka_unit_test(ends_a_chunked_upload_at_an_empty_piece),
		cmocka_unit_test(takes_no_piece_of_a_body_for_a_request),
		cmocka_unit_test(ends_an_answer_with_its_declared_body),
		cmocka_unit_test(reads_the_piece_that_is_due_after_an_early_answer),
		cmocka_unit_test(joins_a_pooled_connection_midway),
		cmocka_unit_test(skips_a_piece_that_was_not_captured_but_no_header),
		cmocka_unit_test(cuts_what_is_too_long),
		cmocka_unit_test(gives_up_on_a_bad_packet),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
