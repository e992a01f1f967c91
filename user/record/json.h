/* Records as JSON Lines. */
#pragma once

#include <stddef.h>

#include "record/fields.h"

#define RECORD_JSON_ESCAPE_MAX 6 /* what one byte of text can become: \u001b */

/* The most bytes that each table's fields can take. The spare key pays for brackets and groups. */
union record_json_sizes {
/* NOLINTBEGIN(bugprone-macro-parentheses): the rows are the terms of one sum */
#define FIELD_TABLE(name, ...) char name[FIELD_KEY_SIZE __VA_ARGS__];
#define FIELD_ROW(base, member, group, name, column, kind, sets, words)                            \
	+FIELD_KEY_SIZE + FIELD_FORMAT_SIZE +                                                      \
		(kind == FIELD_TEXT) * RECORD_JSON_ESCAPE_MAX * sizeof(((struct base *)0)->member)
/* NOLINTEND(bugprone-macro-parentheses) */
#include "record/field_table.h"
};

/* Holds any record, even one whose texts are all control characters. */
#define RECORD_JSON_MAX                                                                            \
	(sizeof(union record_json_sizes) +                                                         \
	 RECORD_HOPS_MAX * sizeof(((union record_json_sizes *)0)->hop))

/*
 * Writes one object and a newline, with no NUL, and returns the length. Times are in UTC. It
 * allocates nothing and makes no system call.
 */
size_t record_to_json(const struct record *record, char out[RECORD_JSON_MAX]);

enum record_parse {
	RECORD_PARSED,
	RECORD_UNKNOWN_TYPE, /* a later release may add types */
	RECORD_NEWER,	     /* its "v" is above RECORD_VERSION */
	RECORD_MALFORMED,
};

/* Missing fields are null, unknown ones are ignored, and lags that are missing are derived. */
enum record_parse record_from_json(struct record *record, const char *line, size_t length);

/* The same, but stops reading a callback once its host and arrival are known. */
enum record_parse record_peek_json(struct record *record, const char *line, size_t length);
