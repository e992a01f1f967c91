/* Writes one JSON document to a stream, on one line that is safe for a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/number.h"

struct json;

struct json *json_open(FILE *out);
/* Ends every object and array that is still open, and the line. */
void json_close(struct json *json);

/* `key` names a member of an object. It is NULL for an item of an array, and at the top. */
void json_object(struct json *json, const char *key);
void json_array(struct json *json, const char *key);
/* Ends the innermost object or array. */
void json_end(struct json *json);

/* NULL, "" and NUMBER_NULL are written as null. */
void json_text(struct json *json, const char *key, const char *text);
void json_integer(struct json *json, const char *key, int64_t value);
void json_ms(struct json *json, const char *key, int64_t duration_us);
void json_time(struct json *json, const char *key, int64_t at);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);
/* A value that is JSON already: a record, or a number in a format of the caller's. */
void json_verbatim(struct json *json, const char *key, const char *value, size_t length);

/*
 * Besides the controls that JSON forbids: characters that a terminal acts on or that some readers
 * take for a newline, and U+FFFD, as which a byte that is not UTF-8 is decoded.
 */
static inline bool json_needs_escape(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character < 0xa0) || character == 0xfffd ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}
