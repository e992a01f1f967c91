/*
 * A tag of one byte stands for a run of the sample's words, or for one other word. The tag then
 * names a recent word, and says how many bytes follow: the low ones of the two words' exclusive or.
 */
#include "timeline/model/squeeze.h"

#include <endian.h>
#include <string.h>

#define LENGTHS 9
#define FIRST_RUN_TAG (SQUEEZE_RECENT * LENGTHS)
#define RUN_MAX (256 - FIRST_RUN_TAG)

/* Slot 0 stays zero, for small numbers. Any other word shares one with those that begin alike. */
static unsigned slot_of(uint64_t word)
{
	uint32_t hash = (uint32_t)(word >> 40) * 0x9e3779b1;

	return word >> 24 ? 1 + ((hash >> 16) * (SQUEEZE_RECENT - 1) >> 16) : 0;
}

static uint64_t word_at(const void *block, size_t index)
{
	uint64_t word;

	memcpy(&word, (const char *)block + 8 * index, sizeof(word));
	return word;
}

void squeeze_pack(struct squeeze *squeeze, const void *block, const void *sample, size_t size)
{
	uint8_t *out = squeeze->at;

	for (size_t i = 0, count = size / 8; i < count;) {
		size_t first = i, end = count - i < RUN_MAX ? count : i + RUN_MAX;

		while (i < end && word_at(block, i) == word_at(sample, i))
			i++;
		if (i > first)
			*out++ = FIRST_RUN_TAG + (i - first - 1);
		if (i == end)
			continue;
		uint64_t word = word_at(block, i++);
		unsigned slot = slot_of(word);
		uint64_t change = word ^ squeeze->recent[slot];
		unsigned length = change ? 8 - __builtin_clzll(change) / 8 : 0;

		squeeze->recent[slot] = slot ? word : 0;
		change = htole64(change);
		*out++ = slot * LENGTHS + length;
		memcpy(out, &change, sizeof(change));
		out += length;
	}
	squeeze->at = out;
}

void squeeze_unpack(struct squeeze *squeeze, void *block, const void *sample, size_t size)
{
	uint8_t *in = squeeze->at;

	memcpy(block, sample, size);
	for (size_t i = 0, count = size / 8; i < count;) {
		unsigned tag = *in++, slot = tag / LENGTHS, length = tag % LENGTHS;

		if (tag >= FIRST_RUN_TAG) {
			i += tag - FIRST_RUN_TAG + 1;
			continue;
		}
		uint64_t word = squeeze->recent[slot];

		if (length)
			word ^= le64toh(word_at(in, 0)) & UINT64_MAX >> (64 - 8 * length);
		in += length;
		squeeze->recent[slot] = slot ? word : 0;
		memcpy((char *)block + 8 * i++, &word, sizeof(word));
	}
	squeeze->at = in;
}
