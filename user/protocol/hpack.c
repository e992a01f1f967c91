#include "protocol/hpack.h"

#include <malloc.h>
#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/sink.h"

/* From RFC 7541. */
#define STATIC_ENTRIES 61
#define INDEXED_LITERAL 0x40
#define SIZE_UPDATE 0x20
#define NUMBER_BYTES_MAX 6

struct hpack {
	nghttp2_hd_inflater *inflater; /* NULL at rest */
	size_t allocated;	       /* by the inflater; at rest, the length of `tail` */
	/* The inflater's nghttp2_mem. At rest, a header block that gives a new one the same table.
	 */
	_Alignas(nghttp2_mem) uint8_t tail[];
};

/* With malloc's own word. */
static size_t size_of(void *block)
{
	return block ? malloc_usable_size(block) + sizeof(size_t) : 0;
}

static void *count_realloc(void *old, size_t size, void *context)
{
	struct hpack *hpack = context;
	size_t old_size = size_of(old);
	void *block = realloc(old, size ? size : 1);

	if (block)
		hpack->allocated += size_of(block) - old_size;
	return block;
}

static void *count_malloc(size_t size, void *context)
{
	return count_realloc(NULL, size, context);
}

static void *count_calloc(size_t count, size_t size, void *context)
{
	void *block = calloc(count, size);

	((struct hpack *)context)->allocated += size_of(block);
	return block;
}

static void count_free(void *block, void *context)
{
	((struct hpack *)context)->allocated -= size_of(block);
	free(block);
}

struct hpack *hpack_new(void)
{
	struct hpack *hpack = calloc(1, sizeof(*hpack) + sizeof(nghttp2_mem));

	if (!hpack)
		return NULL;
	nghttp2_mem *allocator = (nghttp2_mem *)hpack->tail;

	*allocator = (nghttp2_mem){hpack, count_malloc, count_free, count_calloc, count_realloc};
	if (nghttp2_hd_inflate_new2(&hpack->inflater, allocator) != 0) {
		free(hpack);
		return NULL;
	}
	/*
	 * This only raises the ceiling. The encoder announces each real change inside a block,
	 * which spares following SETTINGS and their acknowledgements.
	 */
	nghttp2_hd_inflate_change_table_size(hpack->inflater, PROTOCOL_HPACK_TABLE_MAX);
	return hpack;
}

void hpack_free(struct hpack **hpack)
{
	if (*hpack && (*hpack)->inflater)
		nghttp2_hd_inflate_del((*hpack)->inflater);
	free(*hpack);
	*hpack = NULL;
}

size_t hpack_memory(const struct hpack *hpack)
{
	return hpack ? size_of((void *)hpack) + (hpack->inflater ? hpack->allocated : 0) : 0;
}

bool hpack_feed(struct hpack *hpack, const uint8_t *data, size_t length, bool last,
		void (*take)(void *context, const struct hpack_field *field), void *context)
{
	for (;;) {
		nghttp2_nv field;
		int flags = 0;
		ssize_t used =
			nghttp2_hd_inflate_hd2(hpack->inflater, &field, &flags, data, length, last);

		if (used < 0)
			return false;
		data += used;
		length -= used;
		if (flags & NGHTTP2_HD_INFLATE_EMIT)
			take(context, &(struct hpack_field){field.name, field.value, field.namelen,
							    field.valuelen});
		if (flags & NGHTTP2_HD_INFLATE_FINAL) {
			nghttp2_hd_inflate_end_headers(hpack->inflater);
			return true;
		}
		if (!(flags & NGHTTP2_HD_INFLATE_EMIT) && !length)
			return true;
	}
}

static uint8_t *put_number(uint8_t *out, uint8_t flags, size_t prefix_max, size_t number)
{
	*out++ = flags | (number < prefix_max ? number : prefix_max);
	if (number < prefix_max)
		return out;
	for (number -= prefix_max; number >= 128; number >>= 7)
		*out++ = 128 | (number & 127);
	*out++ = number;
	return out;
}

static uint8_t *put_text(uint8_t *out, const uint8_t *text, size_t length)
{
	out = put_number(out, 0, 127, length);
	return length ? mempcpy(out, text, length) : out;
}

/* 0 for a name that the static table lacks. */
static size_t static_index(nghttp2_hd_inflater *inflater, const nghttp2_nv *field)
{
	for (size_t i = 1; i <= STATIC_ENTRIES; i++) {
		const nghttp2_nv *entry = nghttp2_hd_inflate_get_table_entry(inflater, i);

		if (entry->namelen == field->namelen &&
		    !memcmp(entry->name, field->name, field->namelen))
			return i;
	}
	return 0;
}

static size_t write_table(nghttp2_hd_inflater *inflater, uint8_t *block)
{
	uint8_t *out = put_number(block, SIZE_UPDATE, 31,
				  nghttp2_hd_inflate_get_max_dynamic_table_size(inflater));

	/* The oldest entry has the highest index. */
	for (size_t i = nghttp2_hd_inflate_get_num_table_entries(inflater); i > STATIC_ENTRIES;
	     i--) {
		const nghttp2_nv *field = nghttp2_hd_inflate_get_table_entry(inflater, i);
		size_t index = static_index(inflater, field);

		out = put_number(out, INDEXED_LITERAL, 63, index);
		if (!index)
			out = put_text(out, field->name, field->namelen);
		out = put_text(out, field->value, field->valuelen);
	}
	return out - block;
}

void hpack_rest(struct hpack **hpack)
{
	nghttp2_hd_inflater *inflater = *hpack ? (*hpack)->inflater : NULL;

	if (!inflater)
		return;
	/* A table's size counts 32 bytes beside each entry's text, more than its lengths take. */
	uint8_t *block =
		malloc(NUMBER_BYTES_MAX + nghttp2_hd_inflate_get_dynamic_table_size(inflater));
	size_t length = block ? write_table(inflater, block) : 0;
	struct hpack *resting = block ? malloc(sizeof(*resting) + length) : NULL;

	if (resting) {
		*resting = (struct hpack){.allocated = length};
		memcpy(resting->tail, block, length);
		hpack_free(hpack);
		*hpack = resting;
	}
	free(block);
}

static void ignore(void *context, const struct hpack_field *field)
{
	(void)context;
	(void)field;
}

bool hpack_wake(struct hpack **hpack)
{
	struct hpack *resting = *hpack;

	if (!resting || resting->inflater)
		return true;
	*hpack = hpack_new();
	if (*hpack && !hpack_feed(*hpack, resting->tail, resting->allocated, true, ignore, NULL))
		hpack_free(hpack);
	free(resting);
	return *hpack != NULL;
}
