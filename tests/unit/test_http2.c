#include <nghttp2/nghttp2.h>
#include <string.h>

#include "tests/unit/transcript.h"

#define CLIENT PROTOCOL_REQUESTS
#define SERVER PROTOCOL_RESPONSES
#define END_STREAM NGHTTP2_FLAG_END_STREAM
#define END_HEADERS NGHTTP2_FLAG_END_HEADERS

#define POST ":method", "POST", ":scheme", "https", ":path", "/pay?key=1"

static nghttp2_hd_deflater *encoders[2];

static void frame(int from, int type, int flags, uint32_t stream, const void *payload,
		  size_t length)
{
	uint8_t bytes[4096] = {length >> 16, length >> 8,  length,	type,  flags,
			       stream >> 24, stream >> 16, stream >> 8, stream};

	memcpy(bytes + 9, payload, length);
	transcript_feed(from, bytes, 9 + length);
}

static size_t encode(int from, uint8_t block[1024], const char *const *texts)
{
	nghttp2_nv fields[8];
	size_t count = 0;

	for (; *texts; texts += 2)
		fields[count++] = (nghttp2_nv){(uint8_t *)texts[0], (uint8_t *)texts[1],
					       strlen(texts[0]), strlen(texts[1]), 0};
	return nghttp2_hd_deflate_hd(encoders[from], block, 1024, fields, count);
}

static void send_headers(int from, uint32_t stream, int flags, const char *const *texts)
{
	uint8_t block[1024];

	frame(from, NGHTTP2_HEADERS, flags | END_HEADERS, stream, block,
	      encode(from, block, texts));
}

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define headers(from, stream, flags, ...) send_headers(from, stream, flags, TEXTS(__VA_ARGS__))

static void data(int from, uint32_t stream, int flags, const char *text)
{
	frame(from, NGHTTP2_DATA, flags, stream, text, strlen(text));
}

static void start(struct transcript_options options)
{
	for (int from = 0; from < 2; from++) {
		if (encoders[from])
			nghttp2_hd_deflate_del(encoders[from]);
		nghttp2_hd_deflate_new(&encoders[from], 1 << 20);
	}
	transcript_start(options);
	if (!options.midway)
		ask(NGHTTP2_CLIENT_MAGIC);
}

static void tells_multiplexed_streams_apart(void **state)
{
	(void)state;
	in_any_pieces(piece)
	{
		start((struct transcript_options){.piece = piece, .headers = true});
		frame(CLIENT, NGHTTP2_SETTINGS, 0, 0, "", 0);
		frame(SERVER, NGHTTP2_SETTINGS, 0, 0, "\0\3\0\0\0\144", 6);
		headers(CLIENT, 1, 0, POST, "x-sign", "s", "content-length", "3");
		headers(CLIENT, 3, 0, POST, "x-sign", "s");
		assert_heard("a:stream1@33 a:[x-sign=s] a:[content-length=3] a:POST(/pay) "
			     "b:stream3@67 b:[x-sign=s] b:POST(/pay)");
		data(CLIENT, 1, 0, "o");
		data(CLIENT, 3, END_STREAM, "two");
		frame(CLIENT, 0xfa, 0xff, 1, "unknown", 7);
		data(CLIENT, 1, END_STREAM, "ne");
		assert_heard("a:>o b:>two b:end@111 a:>ne a:end@138");
		headers(SERVER, 3, END_STREAM, ":status", "403");
		headers(SERVER, 1, 0, ":status", "100");
		headers(SERVER, 1, 0, ":status", "403", "content-encoding", "br");
		data(SERVER, 1, 0, "no");
		headers(SERVER, 1, END_STREAM, "trailer", "1");
		assert_heard("b:403 b:done a:100 a:403z a:<no a:done");
		assert_string_equal(transcript.head.protocol, "HTTP/2");
	}
}

static void reads_padding_priority_continuation_and_trailers(void **state)
{
	(void)state;
	in_any_pieces(piece)
	{
		start((struct transcript_options){.piece = piece, .headers = true});
		frame(CLIENT, NGHTTP2_HEADERS, NGHTTP2_FLAG_PADDED | NGHTTP2_FLAG_PRIORITY, 1,
		      "\2\0\0\0\0\1\203\4\2\0\0", 11);
		frame(CLIENT, NGHTTP2_CONTINUATION, END_HEADERS, 1, "/a", 2);
		frame(CLIENT, NGHTTP2_DATA, NGHTTP2_FLAG_PADDED, 1, "\3{}\0\0\0", 6);
		frame(CLIENT, NGHTTP2_HEADERS, END_HEADERS | END_STREAM, 1, "\0\1x\1y", 5);
		assert_heard("a:stream1@24 a:POST(/a) a:>{} a:end@84");
	}
}

static void keeps_the_table_right_through_early_settings_and_pushes(void **state)
{
	(void)state;
	uint8_t promise[4 + 1024] = {0, 0, 0, 2};

	start((struct transcript_options){0});
	transcript_start((struct transcript_options){0});
	frame(SERVER, NGHTTP2_SETTINGS, 0, 0, "", 0);
	ask(NGHTTP2_CLIENT_MAGIC);
	headers(CLIENT, 1, END_STREAM, POST);
	transcript_take();
	frame(SERVER, NGHTTP2_PUSH_PROMISE, END_HEADERS, 1, promise,
	      4 + encode(SERVER, promise + 4, TEXTS(POST)));
	headers(SERVER, 2, END_STREAM, ":status", "429");
	headers(SERVER, 1, END_STREAM, ":status", "429");
	assert_heard("a:429 a:done");
}

static void says_who_reset_a_stream(void **state)
{
	(void)state;
	start((struct transcript_options){0});
	for (uint32_t stream = 1; stream <= 7; stream += 2)
		headers(CLIENT, stream, END_STREAM, POST);
	transcript_take();
	frame(CLIENT, NGHTTP2_RST_STREAM, 0, 1, "\0\0\0\10", 4);
	frame(SERVER, NGHTTP2_RST_STREAM, 0, 3, "\0\0\0\2", 4);
	frame(SERVER, NGHTTP2_GOAWAY, 0, 0, "\0\0\0\5\0\0\0\0bye", 11);
	headers(SERVER, 1, END_STREAM, ":status", "200");
	headers(SERVER, 5, END_STREAM, ":status", "200");
	assert_heard("a:client-reset b:server-reset d:server-reset c:200 c:done");
}

static void reads_a_body_that_crossed_the_answer_and_bounds_those_that_never_come(void **state)
{
	(void)state;
	start((struct transcript_options){.early = true});
	headers(CLIENT, 1, 0, POST);
	transcript_take();
	headers(SERVER, 1, END_STREAM, ":status", "403");
	frame(SERVER, NGHTTP2_RST_STREAM, 0, 1, "\0\0\0\0", 4);
	data(CLIENT, 1, END_STREAM, "{}");
	assert_heard("a:403 a:early a:>{} a:end@56");

	for (uint32_t i = 0; i < PROTOCOL_EARLY_MAX + 3; i++) {
		headers(CLIENT, 3 + 2 * i, 0, POST);
		headers(SERVER, 3 + 2 * i, END_STREAM, ":status", "403");
	}
	assert_int_equal(transcript.aborted, 3);
}

static void joins_midway_with_unknown_headers_and_guesses_no_status(void **state)
{
	(void)state;
	uint8_t missed[1024];

	start((struct transcript_options){.midway = true, .headers = true});
	encode(CLIENT, missed, TEXTS(POST, "x-sign", "s"));
	encode(SERVER, missed, TEXTS(":status", "403", "server", "nginx"));
	ask("the rest of some frame");
	answer("the rest of another");
	headers(CLIENT, 41, 0, POST, "x-sign", "s");
	data(CLIENT, 41, END_STREAM, "{}");
	headers(CLIENT, 43, END_STREAM, POST);
	headers(CLIENT, 45, END_STREAM, POST);
	assert_heard(
		"a:stream41@22 a:() a:>{} a:end@55 b:stream43@55 b:() b:end@76 c:stream45@76 c:() c:end@97");
	data(SERVER, 39, END_STREAM, "old");
	headers(SERVER, 41, END_STREAM, ":status", "200", "server", "nginx");
	headers(SERVER, 43, END_STREAM, ":status", "403");
	headers(SERVER, 45, END_STREAM, ":status", "204");
	assert_heard("a:200z a:done b:0z b:done c:204 c:done");
}

static void skips_data_and_recovers_from_a_gap_elsewhere(void **state)
{
	(void)state;
	start((struct transcript_options){0});
	headers(CLIENT, 1, 0, POST);
	ask("\0\100\0\0\0\0\0\0\1{}");
	assert_int_equal(protocol_skippable(transcript.protocol, CLIENT), 16382);
	transcript_feed(CLIENT, NULL, 16382);
	assert_heard("a:stream1@24 a:POST(/pay) a:>{}");
	assert_int_equal(transcript.uncaptured, 16382);
	transcript_feed(CLIENT, NULL, 100);
	headers(CLIENT, 3, END_STREAM, POST);
	headers(SERVER, 1, END_STREAM, ":status", "500");
	headers(SERVER, 3, END_STREAM, ":status", "200");
	assert_heard("a:lost b:stream3@16538 b:() b:end@16559 b:200 b:done");
}

static void follows_a_header_table_up_to_its_limit(void **state)
{
	(void)state;
	for (size_t excess = 0; excess <= 1; excess++) {
		start((struct transcript_options){0});
		nghttp2_hd_deflate_change_table_size(encoders[CLIENT],
						     PROTOCOL_HPACK_TABLE_MAX + excess);
		headers(CLIENT, 1, 0, POST);
		assert_heard(excess ? "a:stream1@24 a:()" : "a:stream1@24 a:POST(/pay)");
	}
}

static void refuses_streams_past_the_limit_and_gives_their_memory_back(void **state)
{
	(void)state;
	start((struct transcript_options){0});
	for (uint32_t i = 0; i < PROTOCOL_EXCHANGES_MAX + 5; i++)
		headers(CLIENT, 1 + 2 * i, END_STREAM, POST);
	assert_int_equal(transcript.aborted, 5);
	assert_in_range(protocol_memory(transcript.protocol), 24000, 32000);
	for (uint32_t i = 0; i < PROTOCOL_EXCHANGES_MAX + 5; i++)
		headers(SERVER, 1 + 2 * i, END_STREAM, ":status", "200");
	assert_int_equal(transcript.ended, PROTOCOL_EXCHANGES_MAX);
	assert_in_range(protocol_memory(transcript.protocol), 2000, 4000);
}

static void keeps_both_tables_and_their_sizes_through_a_rest(void **state)
{
	char token[400] = "";

	(void)state;
	start((struct transcript_options){.headers = true});
	nghttp2_hd_deflate_change_table_size(encoders[CLIENT], 8192);
	for (uint32_t i = 0; i < 60; i++) {
		/* These fill the table, and older ones come again until they have left it. */
		memset(token, 'a' + (i % 3 ? i : i / 2) % 26, sizeof(token) - 1);
		headers(CLIENT, 1 + 2 * i, END_STREAM, POST, "x-token", token);
		headers(SERVER, 1 + 2 * i, END_STREAM, ":status", "418");

		const char *words = transcript_take();

		assert_true(strstr(words, token) && strstr(words, "POST(/pay)") &&
			    strstr(words, ":418"));
		protocol_rest(transcript.protocol);
		if (!i)
			assert_in_range(protocol_memory(transcript.protocol), 800, 1000);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tells_multiplexed_streams_apart),
		cmocka_unit_test(reads_padding_priority_continuation_and_trailers),
		cmocka_unit_test(keeps_the_table_right_through_early_settings_and_pushes),
		cmocka_unit_test(says_who_reset_a_stream),
		cmocka_unit_test(
			reads_a_body_that_crossed_the_answer_and_bounds_those_that_never_come),
		cmocka_unit_test(joins_midway_with_unknown_headers_and_guesses_no_status),
		cmocka_unit_test(skips_data_and_recovers_from_a_gap_elsewhere),
		cmocka_unit_test(follows_a_header_table_up_to_its_limit),
		cmocka_unit_test(keeps_both_tables_and_their_sizes_through_a_rest),
		cmocka_unit_test(refuses_streams_past_the_limit_and_gives_their_memory_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
