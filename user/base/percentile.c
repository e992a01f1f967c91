#include "base/percentile.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/number.h"

#define EXACT_MAX 256
#define BUCKET_BITS 6
#define BUCKETS (1 << BUCKET_BITS)
#define PAGES_PER_SIGN (64 - BUCKET_BITS)

/*
 * A page cuts one power of two into 64 buckets, so a bucket's middle is within 1/128 of anything in
 * it. Sizes under 128 have a bucket each. The pages of negative values come first, mirrored, which
 * keeps all buckets in order.
 */
struct percentile_pages {
	uint32_t *counts[2 * PAGES_PER_SIGN];
};

#define FIRST_POSITIVE (PAGES_PER_SIGN * BUCKETS)

static unsigned bucket_of(int64_t value)
{
	uint64_t size = llabs(value);
	int shift = size < BUCKETS ? 0 : 63 - __builtin_clzll(size) - BUCKET_BITS;
	unsigned index = shift * BUCKETS + (unsigned)(size >> shift);

	return value < 0 ? FIRST_POSITIVE - 1 - index : FIRST_POSITIVE + index;
}

static int64_t middle_of(unsigned bucket)
{
	bool negative = bucket < FIRST_POSITIVE;
	unsigned index = negative ? FIRST_POSITIVE - 1 - bucket : bucket - FIRST_POSITIVE;
	unsigned shift = index < BUCKETS ? 0 : index / BUCKETS - 1;
	int64_t size = ((int64_t)(index - shift * BUCKETS) << shift) + ((1LL << shift) >> 1);

	return negative ? -size : size;
}

static void count_in(struct percentile_pages *pages, unsigned bucket, uint32_t count)
{
	uint32_t **page = &pages->counts[bucket / BUCKETS];

	if (!*page)
		*page = memory_checked(calloc(BUCKETS, sizeof(**page)));
	if (__builtin_add_overflow((*page)[bucket % BUCKETS], count, &(*page)[bucket % BUCKETS]))
		(*page)[bucket % BUCKETS] = UINT32_MAX;
}

static void switch_to_pages(struct percentiles *set)
{
	set->pages = memory_checked(calloc(1, sizeof(*set->pages)));
	for (uint64_t i = 0; i < set->count; i++)
		count_in(set->pages, bucket_of(set->values[i]), 1);
	free(set->values);
	set->values = NULL;
}

/* Keeps the values sorted. The caller counts the new one. */
static void insert_exact(struct percentiles *set, int64_t value)
{
	uint64_t place = set->count;

	set->values = array_grow(set->values, set->count, sizeof(value));
	for (; place && set->values[place - 1] > value; place--)
		set->values[place] = set->values[place - 1];
	set->values[place] = value;
}

static void widen(struct percentiles *set, int64_t min, int64_t max)
{
	if (!set->count || min < set->min)
		set->min = min;
	if (!set->count || max > set->max)
		set->max = max;
}

void percentiles_add(struct percentiles *set, int64_t value)
{
	if (value == NUMBER_NULL)
		return;
	if (!set->pages && set->count == EXACT_MAX)
		switch_to_pages(set);
	if (set->pages)
		count_in(set->pages, bucket_of(value), 1);
	else
		insert_exact(set, value);
	widen(set, value, value);
	set->sum += (double)value;
	set->count++;
}

void percentiles_merge(struct percentiles *into, const struct percentiles *from)
{
	if (!from->pages) {
		for (uint64_t i = 0; i < from->count; i++)
			percentiles_add(into, from->values[i]);
		return;
	}
	if (!into->pages)
		switch_to_pages(into);
	for (unsigned page = 0; page < ARRAY_SIZE(from->pages->counts); page++)
		for (unsigned i = 0; from->pages->counts[page] && i < BUCKETS; i++)
			count_in(into->pages, page * BUCKETS + i, from->pages->counts[page][i]);
	widen(into, from->min, from->max);
	into->sum += from->sum;
	into->count += from->count;
}

int64_t percentiles_at(const struct percentiles *set, double percent)
{
	if (!set->count)
		return NUMBER_NULL;

	/* The small term keeps 99.9% of 1,000 from rounding up to rank 1,000. */
	double rank = ceil(percent * (double)set->count / 100 - 1e-7);
	uint64_t seen = 0;

	if (rank <= 1)
		return set->min;
	if (rank >= (double)set->count)
		return set->max;
	if (!set->pages)
		return set->values[(size_t)rank - 1];
	for (unsigned page = 0; page < ARRAY_SIZE(set->pages->counts); page++) {
		for (unsigned i = 0; set->pages->counts[page] && i < BUCKETS; i++) {
			seen += set->pages->counts[page][i];
			if (seen < (uint64_t)rank)
				continue;

			int64_t middle = middle_of(page * BUCKETS + i);

			return middle < set->min ? set->min : middle > set->max ? set->max : middle;
		}
	}
	return set->max;
}

void percentiles_free(struct percentiles *set)
{
	for (size_t i = 0; set->pages && i < ARRAY_SIZE(set->pages->counts); i++)
		free(set->pages->counts[i]);
	free(set->pages);
	free(set->values);
	memset(set, 0, sizeof(*set));
}
