/* The kernel side and the parsers agree on how each protocol of bpf/protocols.h starts. */
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "bpf/protocols.h"
#include "tests/unit/transcript.h"

struct start {
	const char *bytes;
	size_t length;
};

/* clang-format off */
#define START(literal) {literal, sizeof(literal) - 1}

/* A row of PROTOCOLS that has no NAME_samples here does not compile. */
static const struct start http2_samples[] = {START("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")};
static const struct start http1_samples[] = {
	START("POST /"), START("GET /"), START("PUT /"), START("HEAD /"), START("PATCH /"),
	START("DELETE /"), START("OPTIONS *"), START("PROPFIND /"), START("MKCALENDAR /"),
	START("POST http://shop/"), START("DELETE https://shop/"),
};
static const struct start fastcgi_samples[] = {
	START("\1\1\0\1\0\10\0\0"), START("\1\11\0\0\0\40\0\0\15\0FCGI_MAX_REQS"),
};
static const struct start uwsgi_samples[] = {
	START("\0\x90\1\0\14\0QUERY_STRING\0\0"), START("\0\0\2\0\5\0HTTPS\2\0on"),
	START("\36\x90\1\0\4\0Host\4\0shop"), START("\5\x90\1\0\14\0proxy-sendcl\1\0001"),
	START("\7\x90\1\0\36\0HTTP_X_A_NAME_OF_THIRTY_BYTES_"),
};
static const struct start ajp_samples[] = {
	START("\x12\x34\0\1\12"), START("\x12\x34\1\0\2\4\0\10HTTP/1.1\0"),
	START("\x12\x34\0\x90\2\xff\0\10HTTP/2.0\0"),
};

/* What the clients of other services send first, or later on a connection that is older. */
static const struct start other_samples[] = {
	/* PostgreSQL: a request for TLS, a startup, and a query */
	START("\0\0\0\10\4\322\26\57"), START("\0\0\1\0\0\3\0\0user\0shop\0database\0"),
	START("Q\0\0\0\15SELECT 1\0"),
	/* MySQL: a login, a query with and without attributes, and a prepared statement */
	START("\1\1\0\1\x8d\xa6\xff\1\0\0\0\1\xff\0\0\0\0\0\0\0\0\0\0\0"),
	START("\0\1\0\0\3SELECT card FROM cards"), START("\0\1\0\0\3\0\1SELECT card FROM cards"),
	START("\0\1\0\0\27\0AB\0\0\1\0\0\0\0\1\xfd\0"),
	/* MongoDB: OP_QUERY and OP_MSG, one with an id that starts like a name */
	START("\0\1\0\0\1\0\0\0\0\0\0\0\xd4\7\0\0\0\0\0\0admin.$cmd"),
	START("\0\1\0\0\14\0AB\0\0\0\0\xdd\7\0\0\0\0\0\0\0"),
	/* Kafka: ApiVersions and Produce */
	START("\0\0\1\0\0\22\0\3\0\0\0\1\0\7rdkafka"), START("\0\0\1\0\0\0\0\7\0\0\0\2\0\7rdkafka"),
	/* DNS, over UDP and TCP */
	START("\x12\x34\1\0\0\1\0\0\0\0\0\0\4shop\4test\0\0\1\0\1"),
	START("\1\11\0\0\0\1\0\0\0\0\0\0\4shop\4test\0\0\1\0\1"),
	START("\0\33\7\0\1\0\0\1\0\0\0\0\0\0\4shop\4test\0\0\1\0\1"),
	/* memcached, in text, in binary and over UDP */
	START("get key\r\n"), START("\x80\0\0\3\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\0\0\0\0\0key"),
	START("\0\1\0\0\0\1\0\0get key\r\n"),
	/* Redis, also with inline commands */
	START("*1\r\n$4\r\nPING\r\n"), START("AUTH secret\r\n"), START("GET key\r\n"),
	START("GET http_session\r\n"),
	/* SQL Server, Oracle, Cassandra, ClickHouse, ZooKeeper, AMQP, MQTT, LDAP, syslog */
	START("\x12\1\0\x2f\0\0\1\0\0\0\32\0\6\1\0\40"), START("\0\x57\0\0\1\0\0\0\1\x3a\1\x2c\0\0\40\0"),
	START("\4\0\0\0\1\0\0\0\26\0\1\0\13CQL_VERSION"), START("\0\21ClickHouse client\27\10"),
	START("\0\0\0\55\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x75\x30"), START("AMQP\0\0\11\1"),
	START("\20\22\0\4MQTT\4\2\0\74\0\6client"), START("\x30\14\2\1\1\x60\7\2\1\3\4\0\x80\0"),
	START("<134>Jan  1 00:00:00 shop nginx: "),
};
/* clang-format on */

/* The kernel side's verdict on a first write, or a first read, of so many bytes. */
static bool is_copied(const struct start *start, size_t count)
{
	uint8_t first[PROTOCOLS_START_BYTES] = {0};

	count = MIN(MIN(count, start->length), sizeof(first));
	return protocols_start(memcpy(first, start->bytes, count), count);
}

static enum protocol_state state_after(const struct start *start)
{
	transcript_start((struct transcript_options){0});
	transcript_feed(PROTOCOL_REQUESTS, start->bytes, start->length);
	return protocol_state(transcript.protocol);
}

static void assert_read(const struct start *starts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		assert_true(is_copied(&starts[i], SIZE_MAX));
		assert_int_equal(state_after(&starts[i]), PROTOCOL_FOLLOWING);
	}
}

static void copies_whatever_a_parser_would_follow(void **state)
{
#define ASSERT_READ(name) assert_read(name##_samples, ARRAY_SIZE(name##_samples));
	PROTOCOLS(ASSERT_READ)
}

static void copies_text_that_comes_a_letter_at_a_time(void **state)
{
	static const struct start texts[] = {
		START("POST /pay HTTP/1.1"),
		START("PRI * HTTP/2.0"),
		START("PROXY TCP4 10.0.0.1"),
		START("\r\n\r\n\0\r\nQUIT\n\41\21"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		for (size_t count = 1; count <= texts[i].length; count++)
			assert_true(is_copied(&texts[i], count));
}

static void copies_nothing_that_a_proxy_sends_to_another_service(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(other_samples); i++)
		assert_false(is_copied(&other_samples[i], SIZE_MAX));
}

/*
 * A binary message starts with its length or a random id, so each is tried with every such start.
 * A server on this host may read its header alone.
 */
static void copies_no_such_message_whatever_its_length_or_id(void **state)
{
	static const struct {
		size_t at;
		struct start start;
	} varied[] = {
		{2, START("\0\0??\0\3\0\0user\0shop\0")},		   /* PostgreSQL */
		{0, START("??\0\1\x8d\xa6\xff\1\0\0\0\1\xff\0\0\0")},	   /* MySQL */
		{0, START("??\0\0\3\0\1SELECT card")},			   /* MySQL */
		{0, START("??\0\0\14\0\0\0\0\0\0\0\xdd\7\0\0")},	   /* MongoDB */
		{4, START("\0\1\0\0??AB\0\0\0\0\xdd\7\0\0")},		   /* MongoDB */
		{2, START("\0\0??\0\22\0\3\0\0\0\1\0\7rdkafka")},	   /* Kafka */
		{0, START("??\1\0\0\1\0\0\0\0\0\0\4shop\0\0\1\0\1")},	   /* DNS over UDP */
		{2, START("\0\26??\1\0\0\1\0\0\0\0\0\0\4shop\0\0\1\0\1")}, /* DNS over TCP */
		{0, START("??\0\0\0\1\0\0get key\r\n")},		   /* memcached over UDP */
	};

	for (size_t i = 0; i < ARRAY_SIZE(varied); i++) {
		char bytes[32];
		struct start start = {bytes, varied[i].start.length};

		memcpy(bytes, varied[i].start.bytes, start.length);
		for (unsigned number = 0; number <= UINT16_MAX; number++) {
			bytes[varied[i].at] = (char)(number >> 8);
			bytes[varied[i].at + 1] = (char)number;
			if (is_copied(&start, 4) || is_copied(&start, 8) ||
			    is_copied(&start, SIZE_MAX))
				fail_msg("message %zu is copied with %#x", i, number);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(copies_whatever_a_parser_would_follow),
		cmocka_unit_test(copies_text_that_comes_a_letter_at_a_time),
		cmocka_unit_test(copies_nothing_that_a_proxy_sends_to_another_service),
		cmocka_unit_test(copies_no_such_message_whatever_its_length_or_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
