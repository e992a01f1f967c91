/*
 * Packs structs into about a tenth of their size, and back. Most of their words are as in a sample
 * of their kind, and most others are times and pointers that differ little from an earlier one.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SQUEEZE_RECENT 24

/* Set `at`, and leave the rest zeroed. Unpack the same sizes, in the order of their packing. */
struct squeeze {
	uint8_t *at;
	uint64_t recent[SQUEEZE_RECENT];
};

/* Both directions touch up to this many bytes past those that they use. */
#define SQUEEZE_OVERRUN 7

/* The most room that packing this many bytes needs. */
static inline size_t squeeze_bound(size_t size)
{
	return size + size / 8 + SQUEEZE_OVERRUN;
}

/* `size` is a multiple of 8, and `sample` has as many bytes. Both directions need the same one. */
void squeeze_pack(struct squeeze *squeeze, const void *block, const void *sample, size_t size);
void squeeze_unpack(struct squeeze *squeeze, void *block, const void *sample, size_t size);
