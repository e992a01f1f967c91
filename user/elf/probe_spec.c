#include "elf/probe_spec.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Copies one part, without the quotes that bpftrace wants around a Go name. */
static bool copy_part(char *field, size_t size, const char *start, const char *end)
{
	if (end - start >= 2 && *start == '"' && end[-1] == '"')
		start++, end--;
	if (start == end || (size_t)(end - start) >= size)
		return false;
	memcpy(field, start, end - start);
	return true;
}

static bool parse_place(const char *text, const char *end, struct probe_spec *spec)
{
	spec->is_usdt = !strncasecmp(text, "usdt:", strlen("usdt:"));
	if (!spec->is_usdt && strncasecmp(text, "uprobe:", strlen("uprobe:")) != 0)
		return false;

	const char *part = strchr(text, ':') + 1;
	const char *colon = memchr(part, ':', end - part);

	if (!colon || !copy_part(spec->file, sizeof(spec->file), part, colon))
		return false;
	part = colon + 1;
	colon = spec->is_usdt ? memchr(part, ':', end - part) : NULL;
	if (colon && !copy_part(spec->provider, sizeof(spec->provider), part, colon))
		return false;
	return copy_part(spec->name, sizeof(spec->name), colon ? colon + 1 : part, end);
}

static bool parse_id(const char *text, struct probe_spec *spec)
{
	char digits[3];
	int length = 0;

	sscanf(text, ", id = arg%2[0-9] %n", digits, &length);
	if (!length || text[length])
		return false;
	spec->id_argument = digits[1] ? (digits[0] - '0') * 10 + digits[1] - '0' : digits[0] - '0';
	return true;
}

int probe_spec_parse(const char *text, struct probe_spec *spec, char *error, size_t error_size)
{
	const char *comma = strrchr(text, ',');
	const char *end = comma && strchr(comma, '=') ? comma : text + strlen(text);

	*spec = (struct probe_spec){.id_argument = -1};
	if (!parse_place(text, end, spec)) {
		snprintf(
			error, error_size,
			"%.200s is not a probe; write usdt:FILE:PROVIDER:NAME or uprobe:FILE:SYMBOL",
			text);
		return -EINVAL;
	}
	if (*end && !parse_id(end, spec)) {
		snprintf(error, error_size,
			 "%.200s does not name an argument; write ,id=arg0 for the first", end);
		return -EINVAL;
	}
	return 0;
}
