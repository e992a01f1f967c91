/* What is kept of any request, whoever sent it, and what must not be. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/time.h"
#include "provider/balancer.h"
#include "provider/provider.h"

#define AT (1772328600 * SECOND_US)

static struct provider_set *set;

static int open_set(void **state)
{
	static const struct provider_route route = {
		.id = "form:id|xml:id|json:id",
		.type = "form:type|xml:type|json:type",
		.paid_at = "json:paid",
		.sent_at = "json:sent",
		.zone = "+08:00",
	};
	char error[256];

	(void)state;
	set = provider_set_new(&route, 1, NULL, error, sizeof(error));
	return !set;
}

static int close_set(void **state)
{
	(void)state;
	provider_set_free(set);
	return 0;
}

/* `headers` is "name:value\n" for each. */
static struct provider_facts read_part(const char *headers, const char *body, bool whole)
{
	struct provider_reading *reading = provider_begin(set);

	for (const char *line = headers, *end; (end = strchr(line, '\n')); line = end + 1) {
		const char *colon = strchr(line, ':');

		provider_header(reading, line, colon - line, colon + 1, end - colon - 1);
	}
	provider_body(reading, (const uint8_t *)body, body ? strlen(body) : 10);

	struct provider_facts facts = *provider_request_end(reading, whole);

	provider_end(reading);
	return facts;
}

static struct provider_facts read_all(const char *headers, const char *body)
{
	return read_part(headers, body, true);
}

static void keeps_the_first_address_and_no_other_text(void **state)
{
	static const char *const cases[][2] = {
		{"", ""},
		{"x-forwarded-for:203.0.113.7\n", "203.0.113.7"},
		{"x-forwarded-for:203.0.113.7 , 10.0.0.1\nx-forwarded-for:10.0.0.2\n",
		 "203.0.113.7"},
		{"x-forwarded-for:203.0.113.7:4711\n", "203.0.113.7"},
		{"x-forwarded-for:2001:DB8:0::1, 10.0.0.1\n", "2001:db8::1"},
		{"x-forwarded-for:[2001:db8::1]:4711\n", "2001:db8::1"},
		{"x-forwarded-for:::ffff:203.0.113.7\n", "203.0.113.7"},
		{"x-forwarded-for:unknown, 10.0.0.1\nx-forwarded-for:10.0.0.2\n", ""},
		{"x-forwarded-for:203.0.113.7 hush\n", ""},
		{"x-forwarded-for:203.0.113\n", ""},
		{"x-forwarded-for:[2001:db8::1\n", ""},
		{"x-forwarded-for:\n", ""},
		{"x-forwarded-for:\"\n", ""},
		{"x-forwarded-for:1111:2222:3333:4444:5555:6666:7777:8888:9999:aaaa:bbbb\n", ""},
		{"forwarded:for=203.0.113.7\n", "203.0.113.7"},
		{"forwarded:by=10.0.0.1; For=\"203.0.113.7:_p\";proto=https, for=10.0.0.2\n",
		 "203.0.113.7"},
		{"forwarded:host=\"a,b;for=10.0.0.1\";for=\"[2001:db8::1]:4711\"\n", "2001:db8::1"},
		{"forwarded:for=_hidden, for=10.0.0.1\n", ""},
		{"forwarded:by=10.0.0.1, for=10.0.0.2\n", ""},
		{"forwarded:for=203.0.113.7\nx-forwarded-for:10.0.0.1\n", "203.0.113.7"},
		{"x-forwarded-for:10.0.0.1\nforwarded:for=203.0.113.7\n", "203.0.113.7"},
		{"x-forwarded-for:203.0.113.7\nforwarded:for=unknown\n", "203.0.113.7"},
		{"forwarded:for=_hidden\nx-forwarded-for:203.0.113.7\n", "203.0.113.7"},
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct provider_facts facts = read_all(cases[i][0], "");

		if (strcmp(facts.forwarded_for, cases[i][1]) != 0)
			fail_msg("%s gave '%s'", cases[i][0], facts.forwarded_for);
	}
}

static void reads_a_balancers_time_in_each_spelling(void **state)
{
	static const struct {
		const char *headers;
		int64_t at;
	} cases[] = {
		{"x-request-start:t=1772328600.123\n", AT + 123000},
		{"x-request-start:T=1772328600.123456\n", AT + 123456},
		{"x-request-start:1772328600.123\n", AT + 123000},
		{"x-request-start:t=1772328600123456 D=87\n", AT + 123456},
		{"x-request-start:D=87 t=1772328600123456\n", AT + 123456},
		{"x-request-start:1772328600123\n", AT + 123000},
		{"x-request-start:t=1772328600123\n", AT + 123000},
		{"x-request-start:t=177232860023456\n", AT + 23456},
		{"x-request-start:t=17723286003456\n", AT + 3456},
		{"x-request-start:t=1772328600\n", AT},
		{"x-request-start:t=1772328600123456789\n", AT + 123456},
		{"x-request-start:t=1772328600.1, t=1772328601\nx-request-start:1772328602\n",
		 AT + 100000},
		{"x-queue-start:t=1772328600123456\n", AT + 123456},
		{"x-queue-start:1772328601\nx-request-start:1772328600\n", AT},
		{"x-request-start:1772328600\nx-queue-start:1772328601\n", AT},
		{"x-queue-start:1772328600\nx-request-start:soon\n", AT},
		{"", NUMBER_NULL},
		{"x-request-start:t=\n", NUMBER_NULL},
		{"x-request-start:t=0\n", NUMBER_NULL},
		{"x-request-start:t=0000000000\n", NUMBER_NULL},
		{"x-request-start:t=-1772328600\n", NUMBER_NULL},
		{"x-request-start:t=1772328600x\n", NUMBER_NULL},
		{"x-request-start:t=${msec}\n", NUMBER_NULL},
		{"x-request-start:t=99999999999999999999999999999999999999\n", NUMBER_NULL},
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (read_all(cases[i].headers, "").balancer_at != cases[i].at)
			fail_msg("%s was misread", cases[i].headers);
	assert_int_equal(balancer_plausible_at(AT, AT + HOUR_US), AT);
	assert_int_equal(balancer_plausible_at(AT, AT - SECOND_US), AT);
	assert_int_equal(balancer_plausible_at(AT, AT + 2 * DAY_US), NUMBER_NULL);
	assert_int_equal(balancer_plausible_at(AT, AT - 2 * DAY_US), NUMBER_NULL);
	assert_int_equal(balancer_plausible_at(NUMBER_NULL, AT), NUMBER_NULL);
}

static void says_whether_all_was_searched(void **state)
{
	static char long_form[PROVIDER_BODY_MAX + 2], many_headers[300 * 32];

	(void)state;
	assert_int_equal(read_all("", "").read_whole, TRUTH_TRUE);
	assert_int_equal(read_all("", "a=1").read_whole, TRUTH_TRUE);
	assert_int_equal(read_all("", "{\"a\":1}").read_whole, TRUTH_TRUE);
	assert_int_equal(read_all("", "<a>1</a>").read_whole, TRUTH_TRUE);
	assert_int_equal(read_all("content-encoding:UTF-8\n", "a=1").read_whole, TRUTH_TRUE);
	assert_int_equal(read_all("content-encoding:gzip\n", "").read_whole, TRUTH_TRUE);

	assert_int_equal(read_all("content-encoding:GZIP\n", "\x1f\x8b").read_whole, TRUTH_FALSE);
	assert_int_equal(read_part("", "", false).read_whole, TRUTH_FALSE);
	assert_int_equal(read_part("", "{}", false).read_whole, TRUTH_FALSE);
	assert_int_equal(read_all("", NULL).read_whole, TRUTH_FALSE);
	assert_int_equal(read_all("", "{oops,\"id\":1}").read_whole, TRUTH_FALSE);

	memset(long_form, 'a', PROVIDER_BODY_MAX);
	assert_int_equal(read_all("", long_form).read_whole, TRUTH_TRUE);
	long_form[PROVIDER_BODY_MAX] = 'a';
	assert_int_equal(read_all("", long_form).read_whole, TRUTH_FALSE);

	char *end = many_headers;

	for (int i = 0; i < 300; i++)
		end = stpcpy(end, "client-id:1\n");
	assert_int_equal(read_all(many_headers, "").read_whole, TRUTH_FALSE);
}

static void says_whether_a_zone_was_assumed(void **state)
{
	static const struct {
		const char *body;
		enum truth assumed;
	} cases[] = {
		{"{\"id\":1}", TRUTH_NULL},
		{"{\"id\":1,\"paid\":\"2026-03-01\"}", TRUTH_NULL},
		{"{\"paid\":1772328600}", TRUTH_FALSE},
		{"{\"paid\":\"2026-03-01T09:30:00+08:00\",\"sent\":\"2026-03-01\"}", TRUTH_FALSE},
		{"{\"paid\":\"2026-03-01 09:30:00\",\"sent\":1772328600}", TRUTH_TRUE},
		{"{\"paid\":1772328600,\"sent\":\"20260301093000\"}", TRUTH_TRUE},
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct provider_facts facts = read_all("", cases[i].body);

		assert_int_equal(facts.zone_assumed, cases[i].assumed);
		assert_int_equal(facts.paid_at, cases[i].assumed ? AT : NUMBER_NULL);
	}
}

static void lets_no_other_field_run_into_an_id_or_a_type(void **state)
{
	static const char *const cases[][3] = {
		{"id=E1;card=hush;type=paid;sign=hush", "E1", "paid"},
		{"id=E1&amp;type=paid&amp;sign=hush", "E1", "paid"},
		{"id=E1\r\ncard=hush\r\ntype=paid\r\n", "E1", "paid"},
		{"id=E1%26card%3Dhush&type=paid", "", "paid"},
		{"id=E1,card=hush&type=paid card=hush", "", ""},
		{"id=E1|card=hush", "", ""},
		{"id=RTE%3D%3D&type=a%3Bb+c%26d", "RTE==", "a;b c&d"},
		{"--x\r\nContent-Type: text/plain\r\n\r\nid=hush\r\n--x--", "", ""},
		{"<r><id><![CDATA[E1]></id><card>hush</card><id><![CDATA[E2]]></id></r>", "", ""},
		{"<r><id><![CDATA[E1]]></id><type><![CDATA[paid<c>hush</c>]]></type></r>", "E1",
		 ""},
		{"<r><id><![CDATA[E1</id><card><![CDATA[hush]]></card></r>", "", ""},
		{"<r><note><![CDATA[<b>hush</b>]]></note><id>E&lt;1</id></r>", "E<1", ""},
		{"{\"id\":\"E1,card:hush,\"type\":\"paid\"}", "", ""},
		{"{\"id\":\"E1\" ,\"type\":\"paid','card':'hush',\"x\":1}", "E1", ""},
	};
	static const char *const paths[] = {"form", "xml", "json"};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *body = cases[i][0],
			   *source = paths[(*body == '<') + 2 * (*body == '{')];
		char id[16], type[16], error[256];

		snprintf(id, sizeof(id), "%s:id", source);
		snprintf(type, sizeof(type), "%s:type", source);
		provider_set_free(set);
		set = provider_set_new(&(struct provider_route){.id = id, .type = type}, 1, NULL,
				       error, sizeof(error));

		struct provider_facts facts = read_all("", body);

		if (strcmp(facts.event_id, cases[i][1]) != 0 ||
		    strcmp(facts.event_type, cases[i][2]) != 0)
			fail_msg("%s gave '%s' and '%s'", body, facts.event_id, facts.event_type);
	}
}

static void borrows_headers_before_or_after_a_body_of_any_size(void **state)
{
	static char body[2 * PROVIDER_BODY_MAX] = "{\"id\":\"E1\",\"more\":1}";
	const size_t sizes[] = {strlen(body), sizeof(body)};

	(void)state;
	for (size_t round = 0; round < 4; round++) {
		struct provider_reading *reading = provider_begin(set), *copy = provider_begin(set);
		size_t size = sizes[round / 2], first = round % 2 ? size : 9;

		provider_miss_headers(reading);
		provider_body(reading, (const uint8_t *)body, first);
		provider_header(copy, "stripe-signature", 16, "t=1772328600", 12);
		provider_header(copy, "x-forwarded-for", 15, "10.0.0.1", 8);
		provider_borrow_headers(reading, copy);
		provider_end(copy);
		provider_body(reading, (const uint8_t *)body + first, size - first);

		const struct provider_facts *facts = provider_request_end(reading, true);

		assert_string_equal(facts->provider, "stripe");
		assert_string_equal(facts->event_id, "E1");
		assert_int_equal(facts->attempt_sent_at, AT);
		assert_string_equal(facts->forwarded_for, "");
		assert_int_equal(facts->read_whole, round < 2 ? TRUTH_TRUE : TRUTH_FALSE);
		provider_end(reading);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_set, close_set)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(keeps_the_first_address_and_no_other_text),
		TEST(reads_a_balancers_time_in_each_spelling),
		TEST(says_whether_all_was_searched),
		TEST(borrows_headers_before_or_after_a_body_of_any_size),
		TEST(says_whether_a_zone_was_assumed),
		TEST(lets_no_other_field_run_into_an_id_or_a_type),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
