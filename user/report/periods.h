/* Stretches of time that start on a zone's round times, whatever its clocks do in between. */
#pragma once

#include <stddef.h>

#include "base/zone.h"

/*
 * The start of the period that holds `at`. `length_us` divides a day, or is whole days. An hour
 * that the clocks repeat has periods of its own, unless they are longer than an hour. A period
 * whose round time is skipped starts at the change.
 */
int64_t period_start_at(const struct zone *zone, int64_t at, int64_t length_us);

/* The start of the period after the one that holds `at`. */
int64_t period_end_at(const struct zone *zone, int64_t at, int64_t length_us);

/* When the offset of `after_at` took effect. `before_at` has another. */
int64_t period_find_change_at(const struct zone *zone, int64_t before_at, int64_t after_at);

/* The shortest round length that is at least that long, such as 15 s, 6 h or 4 days. */
int64_t period_round_length_us(double at_least_us);

/* Period i runs from edges_at[i] to edges_at[i + 1]. All zeroes is none. */
struct periods {
	int64_t length_us; /* of those in which the clocks do not change */
	size_t count;
	int64_t *edges_at;
};

/* The periods that hold every time from `from_at` to `to_at`. */
struct periods periods_cut(const struct zone *zone, int64_t from_at, int64_t to_at,
			   int64_t length_us);
void periods_free(struct periods *periods);

/* The period that holds `at`, or the nearest one. */
size_t periods_find(const struct periods *periods, int64_t at);
