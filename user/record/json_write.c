/* Writes records without yajl, because a trace does so for every request. */
#include <string.h>

#include "base/json.h"
#include "base/timestamp.h"
#include "base/utf8.h"
#include "record/fields.h"
#include "record/json.h"
#include "record/names.h"

#define PUT(out, literal) ((char *)mempcpy(out, literal, sizeof(literal) - 1))
#define STRING(value) #value
#define STRING_OF(macro) STRING(macro)

/* Writes the character at *text, and moves past it. */
static char *put_character(char *out, const char **text)
{
	uint32_t character;
	size_t size = utf8_decode(*text, strnlen(*text, 4), &character);

	if (json_needs_escape(character)) {
		out = PUT(out, "\\u");
		for (int shift = 12; shift >= 0; shift -= 4)
			*out++ = "0123456789abcdef"[character >> shift & 15];
	} else {
		if (character == '"' || character == '\\')
			*out++ = '\\';
		out = mempcpy(out, *text, size);
	}
	*text += size;
	return out;
}

static char *put_text(char *out, const char *text)
{
	*out++ = '"';
	while (*text) {
		unsigned char byte = *text;

		if (byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\')
			*out++ = *text++;
		else
			out = put_character(out, &text);
	}
	*out++ = '"';
	return out;
}

static char *put_value(char *out, const struct field *field, const void *base)
{
	if (field->kind == FIELD_TEXT || field->kind == FIELD_WORD) {
		const char *text = field_text(field, base);

		return text ? put_text(out, text) : PUT(out, "null");
	}
	if (field->kind == FIELD_TRUTH) {
		if (field_is_null(field, base))
			return PUT(out, "null");
		return field_is_true(field, base) ? PUT(out, "true") : PUT(out, "false");
	}

	int64_t value = field_number(field, base);

	if (value == NUMBER_NULL)
		return PUT(out, "null");
	switch (field->kind) {
	case FIELD_TIME:
		return PUT(timestamp_put(PUT(out, "\""), value), "\"");
	case FIELD_DECIMAL:
		return number_put_decimal(out, value);
	default:
		return number_put_integer(out, value);
	}
}

/* Ends with a comma, which the enclosing object's bracket overwrites. */
static char *put_member(char *out, const struct field *field, const void *base)
{
	/* The compiler inlines a copy of a fixed size. The value overwrites the excess. */
	memcpy(out, field->key, sizeof(field->key));
	return PUT(put_value(out + field->name_length + strlen("\"\":"), field, base), ",");
}

static char *put_group(char *out, const struct field *first, const struct field *end,
		       const struct record *record)
{
	out = PUT(put_text(out, first->group->name), ":");
	if (first->group->is_all_or_none && field_is_null(first, record))
		return PUT(out, "null,");
	*out++ = '{';
	for (const struct field *field = first; field < end; field++)
		out = put_member(out, field, record);
	return PUT(out - 1, "},");
}

static char *put_hops(char *out, const struct callback *callback)
{
	out = PUT(out, "\"hops\":[");
	for (unsigned i = 0; i < callback->hop_count; i++) {
		*out++ = '{';
		for (size_t k = 0; k < hop_fields.count; k++)
			out = put_member(out, &hop_fields.fields[k], &callback->hops[i]);
		out = PUT(out - 1, "},");
	}
	return PUT(out - !!callback->hop_count, "],");
}

size_t record_to_json(const struct record *record, char out[RECORD_JSON_MAX])
{
	const struct field *field = record_fields[record->type].fields;
	const struct field *last = field + record_fields[record->type].count;
	char *end = PUT(out, "{\"v\":" STRING_OF(RECORD_VERSION) ",\"type\":");

	end = PUT(put_text(end, record_type_names[record->type]), ",");
	while (field < last) {
		const struct field *first = field++;

		while (first->group && field < last && field->group == first->group)
			field++;
		end = first->group ? put_group(end, first, field, record)
				   : put_member(end, first, record);
	}
	if (record->type == RECORD_CALLBACK)
		end = put_hops(end, &record->callback);
	return PUT(end - 1, "}\n") - out;
}
