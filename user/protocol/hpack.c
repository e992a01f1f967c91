#include "protocol/hpack.h"

#include <malloc.h>
#include <nghttp2/nghttp2.h>
#include <stdlib.h>

#include "protocol/sink.h"

struct hpack {
	nghttp2_hd_inflater *inflater;
	nghttp2_mem allocator;
	size_t allocated;
};

static void *count_realloc(void *old, size_t size, void *context)
{
	struct hpack *hpack = context;
	size_t old_size = malloc_usable_size(old);
	void *block = realloc(old, size ? size : 1);

	if (block)
		hpack->allocated += malloc_usable_size(block) - old_size;
	return block;
}

static void *count_malloc(size_t size, void *context)
{
	return count_realloc(NULL, size, context);
}

static void *count_calloc(size_t count, size_t size, void *context)
{
	void *block = calloc(count, size);

	((struct hpack *)context)->allocated += malloc_usable_size(block);
	return block;
}

static void count_free(void *block, void *context)
{
	((struct hpack *)context)->allocated -= malloc_usable_size(block);
	free(block);
}

struct hpack *hpack_new(void)
{
	struct hpack *hpack = calloc(1, sizeof(*hpack));

	if (!hpack)
		return NULL;
	hpack->allocator =
		(nghttp2_mem){hpack, count_malloc, count_free, count_calloc, count_realloc};
	if (nghttp2_hd_inflate_new2(&hpack->inflater, &hpack->allocator) != 0) {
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
	if (*hpack)
		nghttp2_hd_inflate_del((*hpack)->inflater);
	free(*hpack);
	*hpack = NULL;
}

size_t hpack_memory(const struct hpack *hpack)
{
	return hpack ? sizeof(*hpack) + hpack->allocated : 0;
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
