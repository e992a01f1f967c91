/* Some callbacks' time in each segment, from which their means are drawn. */
#pragma once

#include <stddef.h>

#include "record/record.h"

/* All zeroes is no callback. */
struct sums {
	uint64_t callbacks, failed;
	double segment_us[SEGMENT_COUNT];
};

void sums_add(struct sums *sums, const struct callback *callback);

/* Over all the callbacks, so that the segments' means add up to the total's. 0 with none. */
double sums_mean_us(const struct sums *sums, enum segment segment);
double sums_mean_total_us(const struct sums *sums);

/* Puts the segment with the most time first. Returns how many have `least_share` of it, or more. */
size_t sums_rank(const struct sums *sums, double least_share, enum segment ranked[SEGMENT_COUNT]);
