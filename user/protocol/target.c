#include "protocol/target.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The character at `text`, however many times it has been percent-encoded. */
static char decoded(const char *text, const char *end)
{
	if (*text != '%')
		return *text;
	for (text++; end - text >= 2 && text[0] == '2' && text[1] == '5'; text += 2)
		;
	if (end - text < 2 || !isxdigit((unsigned char)text[0]) ||
	    !isxdigit((unsigned char)text[1]))
		return '%';
	return (char)strtol((char[]){text[0], text[1], '\0'}, NULL, 16);
}

/* The first of these characters, plain or encoded; or `end`. */
static const char *find_any(const char *text, const char *end, const char *characters)
{
	for (; text < end; text++) {
		if (isalnum((unsigned char)*text))
			continue;

		char c = decoded(text, end);

		if (c && strchr(characters, c))
			break;
	}
	return text;
}

static const char *find_plain(const char *text, const char *end, char c)
{
	return memchr(text, c, end - text) ?: end;
}

/* Where a query or a fragment starts. A URL that was built with & for ? has a query too. */
static const char *find_query(const char *text, const char *end)
{
	const char *mark = find_any(text, end, "?#"), *ampersand = find_any(text, mark, "&");

	return find_any(ampersand, mark, "=") < mark ? ampersand : mark;
}

/* Whether the text ends with a colon and a port, or has no colon outside an IPv6 address. */
static bool is_host(const char *text, const char *end)
{
	if (text < end && *text == '[')
		text = find_plain(text, end, ']');
	text = find_any(text, end, ":");
	text += text < end;
	while (text < end && isdigit((unsigned char)*text))
		text++;
	return text == end;
}

/* "user:password@host", or an encoded URL that has a user. */
static bool has_credentials(const char *segment, const char *end)
{
	const char *mark = find_any(segment, end, ":/");

	return mark < find_any(segment, end, ";?#") && find_any(mark, end, "@") < end;
}

/* ASP.NET keeps a session without cookies in a segment such as (S(lit3py55t21z5v55vlm25s55)). */
static bool is_session(const char *segment, const char *end)
{
	return end - segment > 3 && segment[0] == '(' && segment[2] == '(';
}

/*
 * Where the text that must be left out ends, if it starts at this segment; or NULL.
 * `follows_slashes`: this is where a URL has its authority.
 */
static const char *skip_secret(const char *segment, const char *end, bool follows_slashes)
{
	const char *stop = find_plain(segment, end, '/');

	if (has_credentials(segment, stop) || is_session(segment, stop))
		return stop;
	if (!follows_slashes)
		return NULL;

	const char *query = find_any(segment, stop, "?#");

	if (find_any(segment, query, "@") < query)
		return stop;
	/* A password with a slash in it runs on into the next segments. */
	return is_host(segment, query) ? NULL : find_plain(find_any(stop, end, "@"), end, '/');
}

/* The path of "scheme://authority/path". Any other target that is no path gives none. */
static const char *skip_origin(const char *target, const char *end)
{
	const char *query = find_any(target, end, "?#");
	const char *slashes = memmem(target, query - target, "://", 3);

	if (!slashes)
		return end;

	const char *host = slashes + 3, *slash = find_plain(host, end, '/');

	return query < slash ? end : skip_secret(host, end, true) ?: slash;
}

size_t target_path(char *path, const char *target, size_t length)
{
	const char *start = target, *end = target + length;
	char *out = path;

	if (length == 1 && *target == '*') {
		*path = '*';
		return 1;
	}
	if (length && *target != '/')
		target = skip_origin(target, end);
	while (target < end) {
		const char *segment = target + 1, *stop = find_plain(segment, end, '/');
		bool follows_slashes = target > start && target[-1] == '/';
		const char *secret_end = skip_secret(segment, end, follows_slashes);

		if (secret_end) {
			out -= follows_slashes && out > path;
			target =
				find_any(segment, secret_end, "?#") < secret_end ? end : secret_end;
			if (target == end)
				*out++ = '/';
			continue;
		}

		const char *query = find_query(segment, stop);

		out = mempcpy(out, target, find_any(segment, query, ";") - target);
		target = query < stop ? end : stop;
	}
	return out - path;
}
