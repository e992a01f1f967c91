#include "provider/balancer.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/time.h"
#include "base/timestamp.h"

#define EPOCH_SECONDS_DIGITS 10
#define EPOCH_US_DIGITS 16

struct span {
	const char *start, *end;
};

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

/* Splits off what precedes the first of `stops` outside quotes, without its blanks and quotes. */
static struct span take(struct span *text, const char *stops)
{
	struct span part = {text->start, text->start};

	for (bool is_quoted = false;
	     part.end < text->end && (is_quoted || !is_one_of(*part.end, stops)); part.end++)
		is_quoted ^= *part.end == '"';
	text->start = part.end + (part.end < text->end);
	while (part.start < part.end && is_one_of(*part.start, " \t"))
		part.start++;
	while (part.start < part.end && is_one_of(part.end[-1], " \t"))
		part.end--;
	if (part.end - part.start >= 2 && *part.start == '"' && part.end[-1] == '"')
		part = (struct span){part.start + 1, part.end - 1};
	return part;
}

/* Finds "key=value" among the parts of `text`. `key` ends with its "=". */
static bool find_parameter(struct span text, const char *stops, const char *key, struct span *value)
{
	ptrdiff_t length = (ptrdiff_t)strlen(key);

	while (text.start < text.end) {
		struct span part = take(&text, stops);

		if (part.end - part.start >= length && !strncasecmp(part.start, key, length)) {
			part.start += length;
			*value = take(&part, "");
			return true;
		}
	}
	return false;
}

/* Takes "ip", "ip4:port" or "[ip6]:port". Anything else is a sender's text, and is not kept. */
static bool read_address(struct span node, struct provider_facts *facts)
{
	const char *colon = memchr(node.start, ':', node.end - node.start);
	char text[INET6_ADDRSTRLEN] = "";
	struct in6_addr ip;

	if (node.start < node.end && *node.start == '[') {
		node.start++;
		node.end = memchr(node.start, ']', node.end - node.start) ?: node.start;
	} else if (colon && !memchr(colon + 1, ':', node.end - colon - 1)) {
		node.end = colon;
	}
	if (node.end - node.start >= (ptrdiff_t)sizeof(text))
		return false;
	memcpy(text, node.start, node.end - node.start);
	if (inet_pton(AF_INET, text, &ip) == 1)
		return memccpy(facts->forwarded_for, text, 0, sizeof(facts->forwarded_for));
	if (inet_pton(AF_INET6, text, &ip) != 1)
		return false;

	bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&ip);

	return inet_ntop(is_ipv4 ? AF_INET : AF_INET6, ip.s6_addr + (is_ipv4 ? 12 : 0),
			 facts->forwarded_for, sizeof(facts->forwarded_for));
}

/* RFC 7239. */
static bool read_forwarded(struct span element, struct provider_facts *facts)
{
	struct span node;

	return find_parameter(element, ";", "for=", &node) && read_address(node, facts);
}

static bool read_time(struct span element, struct provider_facts *facts)
{
	struct span number = element;
	char digits[32] = "";

	find_parameter(element, " ;", "t=", &number);

	size_t length = number.end - number.start;

	if (length >= sizeof(digits))
		return false;
	memcpy(digits, number.start, length);
	if (strspn(digits, "0123456789.") != length)
		return false;
	/* HAProxy's %[date]%[date_us] does not pad the microseconds with zeros. */
	if ((length == 14 || length == 15) && !strchr(digits, '.')) {
		char *fraction = digits + EPOCH_SECONDS_DIGITS;

		memmove(fraction + EPOCH_US_DIGITS - length, fraction, strlen(fraction));
		memset(fraction, '0', EPOCH_US_DIGITS - length);
	}
	return timestamp_parse(digits, strlen(digits), NULL, &facts->balancer_at) == TIMESTAMP_OK;
}

/* Of two that give the same fact, the earlier is preferred. */
static const struct {
	const char *name;
	size_t name_length;
	bool is_time;
	bool (*read)(struct span element, struct provider_facts *facts);
} known[] = {
#define NAME(literal) literal, sizeof(literal) - 1
	{NAME("forwarded"), false, read_forwarded},
	{NAME("x-forwarded-for"), false, read_address},
	{NAME("x-request-start"), true, read_time},
	{NAME("x-queue-start"), true, read_time},
#undef NAME
};

void balancer_header(struct balancer_headers *headers, struct provider_facts *facts,
		     const char *lower_name, size_t name_length, const char *value,
		     size_t value_length)
{
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (name_length != known[i].name_length ||
		    memcmp(lower_name, known[i].name, name_length) != 0)
			continue;

		struct span list = {value, value + value_length};
		uint8_t *given = known[i].is_time ? &headers->gave_time : &headers->gave_address;
		unsigned bit = 1u << i;

		/* Each proxy appends, so the first element of the first line is the outermost's. */
		if (!(headers->seen & bit) && !(*given & (bit - 1)) &&
		    known[i].read(take(&list, ","), facts))
			*given |= bit;
		headers->seen |= bit;
	}
}

int64_t balancer_plausible_at(int64_t balancer_at, int64_t arrived_at)
{
	int64_t waited_us = time_between(balancer_at, arrived_at);

	return waited_us != NUMBER_NULL && llabs(waited_us) <= DAY_US ? balancer_at : NUMBER_NULL;
}
