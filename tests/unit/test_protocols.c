/* The kernel side and the parsers agree on how each protocol of bpf/protocols.h starts. */
#include <string.h>

#include "base/array.h"
#include "bpf/protocols.h"
#include "tests/unit/transcript.h"

struct start {
	const char *bytes;
	size_t length;
};

/* clang-format off */
#define START(literal) {literal, sizeof(literal) - 1}

/* A row of PROTOCOLS that has no NAME_starts here does not compile. */
static const struct start http2_starts[] = {START("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")};
static const struct start http1_starts[] = {
	START("POST /"), START("GET /"), START("PUT /"), START("HEAD /"), START("PATCH /"),
	START("DELETE /"), START("OPTIONS *"),
};
static const struct start fastcgi_starts[] = {START("\1\1\0\1\0\10\0\0"), START("\1\11\0\0")};

/* Redis, PostgreSQL, MongoDB and memcached, as their clients begin. */
static const struct start database_starts[] = {
	START("*1\r\n$4\r\nPING\r\n"), START("\0\0\0\10\4\322\26\57"), START("\72\0\0\0\1\0\0\0"),
	START("get key\r\n"),
};
/* clang-format on */

static bool is_copied(const struct start *start, int known_bytes)
{
	uint32_t first = 0;

	for (int i = 0; i < known_bytes; i++)
		first |= (uint32_t)(uint8_t)start->bytes[i] << (24 - 8 * i);
	return protocols_may_start(first, ~0U << (32 - 8 * known_bytes));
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
		for (int known_bytes = 1; known_bytes <= 4; known_bytes++)
			assert_true(is_copied(&starts[i], known_bytes));
		assert_int_equal(state_after(&starts[i]), PROTOCOL_FOLLOWING);
	}
}

static void copies_whatever_a_parser_would_follow(void **state)
{
#define ASSERT_READ(name, starts) assert_read(name##_starts, ARRAY_SIZE(name##_starts));
	PROTOCOLS(ASSERT_READ)
}

static void copies_nothing_that_a_proxy_sends_to_a_database(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(database_starts); i++) {
		assert_false(is_copied(&database_starts[i], 4));
		assert_int_equal(state_after(&database_starts[i]), PROTOCOL_FOREIGN);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(copies_whatever_a_parser_would_follow),
		cmocka_unit_test(copies_nothing_that_a_proxy_sends_to_a_database),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
