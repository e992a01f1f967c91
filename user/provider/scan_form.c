#include "provider/scan_form.h"

#include <ctype.h>
#include <string.h>

static int hex_value(char digit)
{
	return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

static size_t decode(char *out, size_t size, const char *text, const char *end)
{
	size_t length = 0;

	for (; text < end && length < size; text++) {
		if (*text == '%' && end - text > 2 && isxdigit((unsigned char)text[1]) &&
		    isxdigit((unsigned char)text[2])) {
			out[length++] = (char)(hex_value(text[1]) << 4 | hex_value(text[2]));
			text += 2;
		} else {
			out[length++] = *text == '+' ? ' ' : *text;
		}
	}
	return length;
}

static void scan_pair(struct wanted *wanted, const char *pair, const char *end)
{
	const char *equals = memchr(pair, '=', end - pair);
	char name[WANTED_NAME_MAX + 1], value[RECORD_EVENT_ID_SIZE];

	if (!equals)
		return;

	struct wanted_field *field = wanted_child(&wanted->roots[WANTED_SOURCE_FORM], name,
						  decode(name, sizeof(name), pair, equals));

	if (field)
		wanted_set(wanted, field, value, decode(value, sizeof(value), equals + 1, end));
}

void scan_form(struct wanted *wanted, const char *body, size_t length, bool whole)
{
	const char *end = body + length, *ampersand;

	while ((ampersand = memchr(body, '&', end - body))) {
		scan_pair(wanted, body, ampersand);
		body = ampersand + 1;
	}
	while (body < end && (end[-1] == '\n' || end[-1] == '\r'))
		end--;
	if (whole)
		scan_pair(wanted, body, end);
}
