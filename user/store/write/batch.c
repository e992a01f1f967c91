#include "store/write/batch.h"

#include <string.h>

#include "base/memory.h"
#include "record/fields.h"

#define KEPT_BYTES (BATCH_SIZE / 8)
#define MORE 0x80

/* Seven bits to a byte. Small numbers of either sign are short, and NUMBER_NULL is one byte. */
static char *pack_number(char *out, int64_t number)
{
	uint64_t rest = ((uint64_t)number << 1 ^ -((uint64_t)number >> 63)) + 1;

	for (; rest >= MORE; rest >>= 7)
		*out++ = (char)(rest | MORE);
	*out++ = (char)rest;
	return out;
}

static int64_t unpack_number(const char **in)
{
	uint64_t bits = 0, byte = MORE;

	for (int shift = 0; byte & MORE; shift += 7) {
		byte = (unsigned char)*(*in)++;
		bits |= (byte & ~MORE) << shift;
	}
	bits--;
	return (int64_t)(bits >> 1 ^ -(bits & 1));
}

static bool is_enum(const struct field *field)
{
	return field->kind == FIELD_WORD || field->kind == FIELD_TRUTH;
}

static char *pack(char *out, const struct field_table *table, const char *base)
{
	for (const struct field *field = table->fields; field < table->fields + table->count;
	     field++) {
		const char *value = base + field->offset;

		if (is_enum(field))
			out = pack_number(out, *(const unsigned *)value);
		else if (field->kind != FIELD_TEXT)
			out = pack_number(out, *(const int64_t *)value);
		else if (*value)
			out = stpcpy(out, value) + 1;
		else
			*out++ = '\0';
	}
	return out;
}

static const char *unpack(const char *in, const struct field_table *table, char *base)
{
	for (const struct field *field = table->fields; field < table->fields + table->count;
	     field++) {
		char *value = base + field->offset;

		if (is_enum(field))
			*(unsigned *)value = (unsigned)unpack_number(&in);
		else if (field->kind != FIELD_TEXT)
			*(int64_t *)value = unpack_number(&in);
		else if (*in)
			in += stpcpy(value, in) - value + 1;
		else
			*value = *in++;
	}
	return in;
}

void batch_clear(struct batch *batch)
{
	if (batch->used > KEPT_BYTES)
		memory_give_back(batch->bytes + KEPT_BYTES, batch->used - KEPT_BYTES);
	batch->used = 0;
}

bool batch_add(struct batch *batch, const struct record *record, size_t limit)
{
	unsigned hop_count = record->type == RECORD_CALLBACK ? record->callback.hop_count : 0;
	char *out = batch->bytes + batch->used;

	/* No field takes twice as much when it is packed. */
	if (batch->used + 2 * sizeof(*record) > limit)
		return false;
	*out++ = (char)record->type;
	*out++ = (char)hop_count;
	out = pack(out, &record_fields[record->type], (const char *)record);
	for (unsigned i = 0; i < hop_count; i++)
		out = pack(out, &hop_fields, (const char *)&record->callback.hops[i]);
	batch->used = out - batch->bytes;
	return true;
}

bool batch_next(const struct batch *batch, size_t *offset, struct record *record)
{
	if (*offset >= batch->used)
		return false;

	const char *in = batch->bytes + *offset;
	unsigned hop_count = (unsigned char)in[1];

	record->type = (unsigned char)in[0];
	in = unpack(in + 2, &record_fields[record->type], (char *)record);
	if (record->type == RECORD_CALLBACK)
		record->callback.hop_count = hop_count;
	for (unsigned i = 0; i < hop_count; i++)
		in = unpack(in, &hop_fields, (char *)&record->callback.hops[i]);
	*offset = in - batch->bytes;
	return true;
}
