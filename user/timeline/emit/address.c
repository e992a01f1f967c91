#include "timeline/emit/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

/* Three addresses a callback through printf would cost as much as all of its parsing. */
static char *put_number(char *out, unsigned number, char after)
{
	char digits[5];
	int count = 0;

	do
		digits[count++] = (char)('0' + number % 10);
	while (number /= 10);
	while (count)
		*out++ = digits[--count];
	*out++ = after;
	return out;
}

static void format_path(char text[RECORD_ADDRESS_SIZE], const char *path)
{
	bool is_abstract = !path[0];
	size_t length = strnlen(path + is_abstract, EVENT_PATH_SIZE - is_abstract);
	char *out = stpcpy(text, is_abstract ? "unix:@" : "unix:");

	utf8_copy(out, RECORD_ADDRESS_SIZE - (out - text), path + is_abstract, length);
	if (!length)
		text[0] = '\0';
}

void address_format(char text[RECORD_ADDRESS_SIZE], const struct event_address *address,
		    const char *path)
{
	struct in6_addr ip;
	char ipv6[INET6_ADDRSTRLEN];

	memcpy(&ip, address->ip, sizeof(ip));
	text[0] = '\0';
	if (address->is_unix && path) {
		format_path(text, path);
	} else if (address->port && IN6_IS_ADDR_V4MAPPED(&ip)) {
		for (int i = 12; i < 16; i++)
			text = put_number(text, address->ip[i], i < 15 ? '.' : ':');
		put_number(text, address->port, '\0');
	} else if (address->port) {
		snprintf(text, RECORD_ADDRESS_SIZE, "[%s]:%u",
			 inet_ntop(AF_INET6, &ip, ipv6, sizeof(ipv6)), address->port);
	}
}
