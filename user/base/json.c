#include "base/json.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_gen.h>

#include "base/memory.h"
#include "base/number.h"
#include "base/timestamp.h"
#include "base/utf8.h"

struct json {
	FILE *out;
	yajl_gen generator;
	int depth;
	bool is_array[YAJL_MAX_DEPTH];
};

/*
 * yajl escapes only what JSON demands, so its output passes through here for json_needs_escape.
 * Such a character can occur only inside a string, where an escape is always valid.
 */
static void print_escaped(void *context, const char *text, size_t length)
{
	FILE *out = context;

	for (size_t size; length; text += size, length -= size) {
		uint32_t character;

		size = utf8_decode(text, length, &character);
		if (json_needs_escape(character))
			fprintf(out, "\\u%04x", character);
		else
			for (size_t i = 0; i < size; i++)
				putc_unlocked(text[i], out);
	}
}

struct json *json_open(FILE *out)
{
	struct json *json = memory_checked(calloc(1, sizeof(*json)));

	json->out = out;
	json->generator = memory_checked(yajl_gen_alloc(NULL));
	yajl_gen_config(json->generator, yajl_gen_print_callback, print_escaped, out);
	return json;
}

void json_close(struct json *json)
{
	while (json->depth)
		json_end(json);
	putc('\n', json->out);
	yajl_gen_free(json->generator);
	free(json);
}

static void put_string(yajl_gen generator, const char *text)
{
	yajl_gen_string(generator, (const unsigned char *)text, strlen(text));
}

static yajl_gen member(struct json *json, const char *key)
{
	if (key)
		put_string(json->generator, key);
	return json->generator;
}

void json_object(struct json *json, const char *key)
{
	yajl_gen_map_open(member(json, key));
	json->is_array[json->depth++] = false;
}

void json_array(struct json *json, const char *key)
{
	yajl_gen_array_open(member(json, key));
	json->is_array[json->depth++] = true;
}

void json_end(struct json *json)
{
	if (json->is_array[--json->depth])
		yajl_gen_array_close(json->generator);
	else
		yajl_gen_map_close(json->generator);
}

void json_null(struct json *json, const char *key)
{
	yajl_gen_null(member(json, key));
}

void json_bool(struct json *json, const char *key, bool value)
{
	yajl_gen_bool(member(json, key), value);
}

void json_verbatim(struct json *json, const char *key, const char *value, size_t length)
{
	yajl_gen_number(member(json, key), value, length);
}

void json_text(struct json *json, const char *key, const char *text)
{
	if (text && *text)
		put_string(member(json, key), text);
	else
		json_null(json, key);
}

static void put_number(struct json *json, const char *key, int64_t value,
		       char *(*put)(char *out, int64_t value))
{
	char text[NUMBER_LENGTH_MAX];

	if (value == NUMBER_NULL)
		json_null(json, key);
	else
		json_verbatim(json, key, text, put(text, value) - text);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
	put_number(json, key, value, number_put_integer);
}

void json_ms(struct json *json, const char *key, int64_t duration_us)
{
	put_number(json, key, duration_us, number_put_decimal);
}

void json_time(struct json *json, const char *key, int64_t at)
{
	char text[TIMESTAMP_SIZE] = "";

	if (at != NUMBER_NULL)
		*timestamp_put(text, at) = '\0';
	json_text(json, key, text);
}
