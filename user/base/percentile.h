/* Nearest-rank percentiles of a stream of durations, in a few kilobytes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/number.h"

/*
 * Exact up to 256 values, and within 0.8% from there on. The minimum and maximum are always exact.
 * It takes 256 bytes for each power of two that the values span. All zeroes is an empty set.
 */
struct percentiles {
	uint64_t count;
	int64_t min, max; /* set once count is above 0 */
	double sum;
	int64_t *values;
	struct percentile_pages *pages;
};

/* NUMBER_NULL is left out. Negative values count. */
void percentiles_add(struct percentiles *set, int64_t value);
void percentiles_merge(struct percentiles *into, const struct percentiles *from);

/* `percent` is from 0 to 100. NUMBER_NULL for an empty set. */
int64_t percentiles_at(const struct percentiles *set, double percent);

/* Leaves the set empty, and ready for use. */
void percentiles_free(struct percentiles *set);
