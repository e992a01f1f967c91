#include "record/fields.h"

#include "base/array.h"
#include "base/timestamp.h"
#include "base/utf8.h"
#include "record/names.h"

const struct field_group field_group_ms = {.name = "ms"};
const struct field_group field_group_lag_ms = {.name = "lag_ms"};
const struct field_group field_group_handler_ms = {.name = "handler_ms", .is_all_or_none = true};

/* clang-format off */
#define FIELD_TABLE(name, ...) static const struct field fields_of_##name[] = {__VA_ARGS__};
#define FIELD_ROW(base, member, group, name, column, kind, sets, words) \
	{group, name, column, kind, sets, offsetof(struct base, member), \
	 sizeof(((struct base *)0)->member), words, "\"" name "\":", sizeof(name) - 1},
#include "record/field_table.h"

#define TABLE(name) {fields_of_##name, ARRAY_SIZE(fields_of_##name)}
const struct field_table record_fields[] = {
	[RECORD_CALLBACK] = TABLE(callback),
	[RECORD_CONNECTION] = TABLE(connection),
	[RECORD_CLOCK] = TABLE(clock),
	[RECORD_MARK] = TABLE(mark),
	[RECORD_LOSS] = TABLE(loss),
	[RECORD_UNSEEN] = TABLE(unseen),
	[RECORD_SUMMARY] = TABLE(summary),
};
ARRAY_COVERS(record_fields, RECORD_TYPE_COUNT);
const struct field_table hop_fields = TABLE(hop);
/* clang-format on */

static unsigned enum_member(const struct field *field, const void *base)
{
	return *(const unsigned *)((const char *)base + field->offset);
}

static void set_enum_member(const struct field *field, void *base, unsigned member)
{
	*(unsigned *)((char *)base + field->offset) = member;
}

bool field_is_null(const struct field *field, const void *base)
{
	if (field->kind == FIELD_WORD || field->kind == FIELD_TRUTH)
		return !enum_member(field, base);
	return field->kind == FIELD_TEXT ? !field_text(field, base)
					 : field_number(field, base) == NUMBER_NULL;
}

int64_t field_number(const struct field *field, const void *base)
{
	return *(const int64_t *)((const char *)base + field->offset);
}

void field_set_number(const struct field *field, void *base, int64_t value)
{
	*(int64_t *)((char *)base + field->offset) = value;
}

const char *field_text(const struct field *field, const void *base)
{
	const char *place = (const char *)base + field->offset;

	if (field->kind == FIELD_WORD)
		return field->words[enum_member(field, base)];
	return *place ? place : NULL;
}

void field_set_text(const struct field *field, void *base, const char *text, size_t length)
{
	if (field->kind == FIELD_WORD)
		set_enum_member(field, base, names_find(field->words, text, length));
	else
		utf8_copy((char *)base + field->offset, field->size, text, length);
}

bool field_is_true(const struct field *field, const void *base)
{
	return enum_member(field, base) == TRUTH_TRUE;
}

void field_set_truth(const struct field *field, void *base, bool value)
{
	set_enum_member(field, base, value ? TRUTH_TRUE : TRUTH_FALSE);
}

const char *field_format(const struct field *field, const void *base, char out[FIELD_FORMAT_SIZE])
{
	if (field_is_null(field, base))
		return NULL;
	switch (field->kind) {
	case FIELD_TEXT:
	case FIELD_WORD:
		return field_text(field, base);
	case FIELD_TRUTH:
		return field_is_true(field, base) ? "true" : "false";
	case FIELD_TIME:
		*timestamp_put(out, field_number(field, base)) = '\0';
		break;
	case FIELD_DECIMAL:
		*number_put_decimal(out, field_number(field, base)) = '\0';
		break;
	case FIELD_INTEGER:
		*number_put_integer(out, field_number(field, base)) = '\0';
		break;
	}
	return out;
}
