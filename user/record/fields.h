/* Reads and writes any field of a record through its descriptor. field_table.h lists them. */
#pragma once

#include <stddef.h>

#include "record/field_kind.h"
#include "record/record.h"

/* Parts of a callback, so that a reader can ask for less than the whole. */
enum field_set {
	FIELDS_SEGMENTS = 1 << 0, /* ms, total_ms */
	FIELDS_LAGS = 1 << 1,	  /* lag_ms */
	FIELDS_TIMES = 1 << 2,	 /* every _at but arrived_at, which is always read; the network's */
	FIELDS_HANDLER = 1 << 3, /* handler_ms, and what the app waited for */
	FIELDS_RESULT = 1 << 4,	 /* status, outcome, answered_by, acked, entry, link, handled_by */
	FIELDS_REQUEST = 1 << 5, /* peer, forwarded_for, protocol, method, path */
	FIELDS_EVENT = 1 << 6,	 /* provider, event_id and the rest that tell a callback */
	FIELDS_ID = 1 << 7,	 /* id, and the record's host */
	FIELDS_HOPS = 1 << 8,
	FIELDS_ALL = (1 << 9) - 1,
};

/* A JSON object that holds several fields, which are next to each other in their table. */
struct field_group {
	const char *name;
	bool is_all_or_none; /* with no values, the object itself is null */
};

extern const struct field_group field_group_ms, field_group_lag_ms, field_group_handler_ms;

#define FIELD_KEY_SIZE 32

struct field {
	const struct field_group *group; /* or NULL */
	const char *name;		 /* its JSON key */
	const char *column; /* in SQL and CSV: the name, after the group if any ("ms_tcp") */
	enum field_kind kind;
	unsigned sets;		  /* the field_set that it belongs to */
	size_t offset, size;	  /* in struct record; for a hop's field, in struct hop */
	const char *const *words; /* for FIELD_WORD */
	char key[FIELD_KEY_SIZE]; /* the name in quotes, and a colon */
	size_t name_length;
};

struct field_table {
	const struct field *fields;
	size_t count;
};

/* Each starts with `host`. None lists `v`, `type` or a callback's `hops`. */
extern const struct field_table record_fields[];
extern const struct field_table hop_fields;

/* The number of fields in the longest table. */
union field_counts {
#define FIELD_TABLE(name, ...) char name[sizeof((char[]){__VA_ARGS__})];
#define FIELD_ROW(...) 0,
#include "record/field_table.h"
};
#define FIELD_COUNT_MAX sizeof(union field_counts)

/* In each function, `base` is the struct record or struct hop that holds the field. */
bool field_is_null(const struct field *field, const void *base);

/* For FIELD_TIME, FIELD_INTEGER and FIELD_DECIMAL. Null is NUMBER_NULL. */
int64_t field_number(const struct field *field, const void *base);
void field_set_number(const struct field *field, void *base, int64_t value);

/* For FIELD_TEXT and FIELD_WORD. Null is NULL, and a word that is not known is stored as null. */
const char *field_text(const struct field *field, const void *base);
void field_set_text(const struct field *field, void *base, const char *text, size_t length);

/* For FIELD_TRUTH. These take a bool so that no output depends on how enum truth is numbered. */
bool field_is_true(const struct field *field, const void *base);
void field_set_truth(const struct field *field, void *base, bool value);

/* The value as JSON would show it, without quotes or escapes; NULL where it is null. */
#define FIELD_FORMAT_SIZE 40
const char *field_format(const struct field *field, const void *base, char out[FIELD_FORMAT_SIZE]);
