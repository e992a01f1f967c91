/*
 * --config: `trace` flags as `name = value`, then a section for each provider's route. inih cannot
 * read it: as most distributions build that library, it cuts lines at 198 bytes and sections' names
 * at 49, refuses a name without a value, and joins an indented line to the one before.
 */
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/trace_options.h"

#define FILE_SIZE_MAX (1024 * 1024)
#define LINE_LENGTH_MAX 8191
#define SPACES " \t\v\f"
#define BOM "\xef\xbb\xbf"
/* Text that was pasted from a web page often has no-break spaces in place of plain ones. */
#define NO_BREAK_SPACE "\xc2\xa0"
#define ROUTE_FIELD(member) offsetof(struct provider_route, member)

struct config_text {
	struct config_text *next;
	char text[];
};

static const char *set_route_path(void *field, const char *value)
{
	return *value == '/' ? cli_set_text(field, value) : "the start of a path, such as /stripe";
}

static const struct cli_flag route_keys[] = {
	{"path", "PREFIX", NULL, set_route_path, ROUTE_FIELD(path)},
	{"provider", "NAME", NULL, cli_set_text, ROUTE_FIELD(name)},
	{"id", "FIELD", NULL, cli_set_text, ROUTE_FIELD(id)},
	{"type", "FIELD", NULL, cli_set_text, ROUTE_FIELD(type)},
	{"payment-id", "FIELD", NULL, cli_set_text, ROUTE_FIELD(payment_id)},
	{"order-id", "FIELD", NULL, cli_set_text, ROUTE_FIELD(order_id)},
	{"event-id-only", NULL, NULL, cli_set_switch, ROUTE_FIELD(event_id_only)},
	{"paid-at", "FIELD", NULL, cli_set_text, ROUTE_FIELD(paid_at)},
	{"sent-at", "FIELD", NULL, cli_set_text, ROUTE_FIELD(sent_at)},
	{"zone", "TZ", NULL, cli_set_text, ROUTE_FIELD(zone)},
	{0},
};

struct parser {
	const char *path;
	struct trace_options *options;
	char *rest; /* of the file */
	int line;
	struct provider_route *route; /* the section being read; NULL among the flags */
	int route_line;
	/* What each key has been set to, so that a second, different value can be refused. */
	const char *flag_values[TRACE_FLAGS_MAX], *route_values[ARRAY_SIZE(route_keys)];
	char *error;
	size_t error_size;
};

static const char *const flag_sections[] = {"trace", "hooklag", "global", "general", "default", 0};
static const char *const list_keys[] = {"port", "path", "role", "container", NULL};
static const char *const yes_words[] = {"yes", "true", "on", "1", "y", NULL};
static const char *const no_words[] = {"no", "false", "off", "0", "n", NULL};

static bool is_among(const char *word, const char *const *words)
{
	while (*words && strcasecmp(word, *words) != 0)
		words++;
	return *words;
}

/* Keeps the first error. Returns false. */
__attribute__((format(printf, 2, 3))) static bool fail(struct parser *parser, const char *format,
						       ...)
{
	char cause[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments); // NOLINT(clang-analyzer-valist.*)
	va_end(arguments);
	if (!*parser->error)
		snprintf(parser->error, parser->error_size, "%s:%d: %s", parser->path, parser->line,
			 TEXT_SAFE(cause));
	return false;
}

/* A copy without the spaces and quotes around it, which lasts as long as the options. */
static const char *keep(struct parser *parser, const char *text, size_t length)
{
	while (length && isspace((unsigned char)*text))
		text++, length--;
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	if (length >= 2 && strchr("\"'", *text) && text[length - 1] == *text)
		text++, length -= 2;

	struct config_text *copy = memory_checked(calloc(1, sizeof(*copy) + length + 1));

	LL_PREPEND(parser->options->texts, copy);
	return memcpy(copy->text, text, length);
}

/* paid-at, paid_at, PaidAt and --paid-at are one key. */
static bool is_same_key(const char *typed, const char *name)
{
	for (;; typed++, name++) {
		typed += strspn(typed, "-_ ");
		name += *name == '-';
		if (tolower((unsigned char)*typed) != *name)
			return false;
		if (!*name)
			return true;
	}
}

static const struct cli_flag *find_key(const struct cli_flag *keys, const char *typed)
{
	while (keys->name && !is_same_key(typed, keys->name))
		keys++;
	return keys->name ? keys : NULL;
}

static bool end_route(struct parser *parser)
{
	const struct provider_route *route = parser->route;

	if (!route)
		return true;
	if (!route->path) {
		parser->line = parser->route_line;
		return fail(parser, "[%s] has no path; add path = /PREFIX, or path = / for all",
			    route->name);
	}
	for (const struct provider_route *other = parser->options->routes + 1; other < route;
	     other++)
		if (!strcmp(other->path, route->path)) {
			parser->line = parser->route_line;
			return fail(parser, "an earlier section has the path %s too; keep one",
				    route->path);
		}
	parser->route = NULL;
	return true;
}

static bool begin_section(struct parser *parser, const char *line)
{
	struct trace_options *options = parser->options;
	const char *end = strchr(line, ']');

	if (!end_route(parser))
		return false;
	if (!end || !strchr(";#", end[1 + strspn(end + 1, " \t")]))
		return fail(parser, "a section's name stands alone between [ and ]");

	const char *name = keep(parser, line + 1, end - line - 1);
	size_t word = strcspn(name, " \t:.");

	if (!*name || is_among(name, flag_sections))
		return true;
	if (name[word] && ((word == 8 && !strncasecmp(name, "provider", word)) ||
			   (word == 5 && !strncasecmp(name, "route", word))))
		name = keep(parser, name + word + 1, strlen(name + word + 1));
	if (options->route_count == ARRAY_SIZE(options->routes))
		return fail(parser, "more than %d sections; join some under a shorter path",
			    TRACE_ROUTES_MAX);
	parser->route = &options->routes[options->route_count++];
	parser->route_line = parser->line;
	*(*name == '/' ? &parser->route->path : &parser->route->name) = name;
	memset(parser->route_values, 0, sizeof(parser->route_values));
	return true;
}

static bool refuse_key(struct parser *parser, const char *name)
{
	if (parser->route && find_key(trace_flags, name))
		return fail(parser, "%s is a flag; move it above the first section", name);
	if (parser->route)
		return fail(parser,
			    "'%s' is not a key of a provider's section; use path, provider, id, "
			    "type, payment-id, order-id, event-id-only, paid-at, sent-at or zone",
			    name);
	if (find_key(route_keys, name))
		return fail(parser, "%s belongs in a provider's section; put [/PATH] above it",
			    name);
	return fail(parser,
		    "'%s' is not a flag of trace; write NAME = VALUE, or # before a comment", name);
}

static bool set_value(struct parser *parser, const struct cli_flag *key, const char *value)
{
	char *base = parser->route ? (char *)parser->route : (char *)parser->options;
	const char **earlier = parser->route ? &parser->route_values[key - route_keys]
					     : &parser->flag_values[key - trace_flags];

	if (*earlier && strcmp(*earlier, value) != 0 &&
	    (parser->route || !is_among(key->name, list_keys)))
		return fail(parser, "%s is already '%s'; keep one of the two lines", key->name,
			    *earlier);
	*earlier = value;
	if (!key->value && is_among(value, no_words))
		return true;

	const char *wanted = key->value || is_among(value, yes_words)
				     ? key->set(base + key->offset, value)
				     : "yes or no";

	return !wanted || fail(parser, "%s cannot be '%s'; give %s", key->name, value, wanted);
}

static bool take_setting(struct parser *parser, const char *name, const char *typed)
{
	const struct cli_flag *key = find_key(parser->route ? route_keys : trace_flags, name);

	if (!key)
		return refuse_key(parser, name);
	if (!strcmp(key->name, "config"))
		return fail(parser, "a config file cannot name another; copy its lines here");
	if (!typed && key->value)
		return fail(parser, "%s needs a value; write %s = %s", name, name, key->value);

	const char *value = typed ? keep(parser, typed, strlen(typed)) : "yes";

	/* An empty value sets nothing, so that a template's lines can be left blank. */
	if (!*value || strchr(";#", *value))
		return true;
	if (strchr("\"'", *value) || !strncmp(value, "\xe2\x80", 2))
		return fail(parser, "%s has a quote that is curly or not closed; remove it", name);
	return set_value(parser, key, value);
}

/* The next line, without its indentation. NULL at the end of the file, or if it is too long. */
static char *take_line(struct parser *parser)
{
	char *start = parser->rest;
	size_t length = strcspn(start, "\r\n");

	if (!*start)
		return NULL;
	parser->line++;
	parser->rest += length + (strncmp(start + length, "\r\n", 2) ? start[length] != '\0' : 2);
	start[length] = '\0';
	if (length > LINE_LENGTH_MAX) {
		fail(parser, "the line is longer than %d bytes; shorten it", LINE_LENGTH_MAX);
		return NULL;
	}
	for (char *space = start; (space = strstr(space, NO_BREAK_SPACE));)
		memset(space, ' ', strlen(NO_BREAK_SPACE));
	start += strncmp(start, BOM, strlen(BOM)) ? 0 : strlen(BOM);
	return start + strspn(start, SPACES);
}

static void cut_comment(char *line)
{
	for (char *mark = line; (mark = strpbrk(mark, ";#")); mark++)
		if (mark == line || isspace((unsigned char)mark[-1])) {
			*mark = '\0';
			return;
		}
}

/* A line is a section's name, NAME = VALUE, or a switch's name alone. */
static void read_line(struct parser *parser, char *line)
{
	if (*line == '[') {
		begin_section(parser, line);
		return;
	}
	cut_comment(line);
	if (!*line)
		return;

	char *end = line + strcspn(line, "=:");
	const char *value = *end ? end + 1 : NULL;

	while (end > line && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';
	take_setting(parser, line, value);
}

static const char *load(const char *path, char text[FILE_SIZE_MAX + 1])
{
	FILE *file = fopen(path, "re");

	if (!file)
		return strerror(errno);

	size_t size = fread(text, 1, FILE_SIZE_MAX + 1, file);
	const char *problem = ferror(file) ? strerror(errno) : NULL;

	fclose(file);
	if (size > FILE_SIZE_MAX)
		return "it is larger than 1 MiB";
	return strlen(text) < size ? "it is UTF-16 or binary, not UTF-8 text" : problem;
}

bool trace_config_read(const char *path, struct trace_options *options, char *error,
		       size_t error_size)
{
	char *text = memory_checked(calloc(1, FILE_SIZE_MAX + 1));
	const char *problem = load(path, text);
	struct parser parser = {.path = path,
				.options = options,
				.rest = text,
				.error = error,
				.error_size = error_size};

	*error = '\0';
	if (problem)
		snprintf(error, error_size, "cannot read %s: %s; give --config an INI file", path,
			 problem);
	for (char *line; !*error && (line = take_line(&parser));)
		read_line(&parser, line);
	if (!*error)
		end_route(&parser);
	free(text);
	return !*error;
}

void trace_options_free(struct trace_options *options)
{
	while (options->texts) {
		struct config_text *first = options->texts;

		options->texts = first->next;
		free(first);
	}
}
