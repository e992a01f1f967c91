#include "report/periods.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/calendar.h"
#include "base/time.h"

/* The round time that the zone's clocks showed last, counted as if it were UTC. */
static int64_t round_local_us(const struct zone *zone, int64_t at, int64_t length_us)
{
	return calendar_floor(at + zone_offset_s(zone, at) * SECOND_US, length_us);
}

int64_t period_find_change_at(const struct zone *zone, int64_t before_at, int64_t after_at)
{
	int offset_s = zone_offset_s(zone, after_at);

	while (after_at - before_at > 1) {
		int64_t middle_at = before_at + (after_at - before_at) / 2;

		*(zone_offset_s(zone, middle_at) == offset_s ? &after_at : &before_at) = middle_at;
	}
	return after_at;
}

int64_t period_start_at(const struct zone *zone, int64_t at, int64_t length_us)
{
	for (;;) {
		int offset_s = zone_offset_s(zone, at);
		int64_t local_us = round_local_us(zone, at, length_us);
		int64_t start_at = local_us - offset_s * SECOND_US;

		if (zone_offset_s(zone, start_at) != offset_s)
			start_at = period_find_change_at(zone, start_at, at);
		else if (length_us <= HOUR_US)
			return start_at;
		if (round_local_us(zone, start_at - 1, length_us) != local_us)
			return start_at;
		at = start_at - 1;
	}
}

int64_t period_end_at(const struct zone *zone, int64_t at, int64_t length_us)
{
	int64_t start_at = period_start_at(zone, at, length_us);
	/* Clocks have been put back by a day at most. */
	int64_t after_at = at + length_us + DAY_US;

	while (after_at - at > 1) {
		int64_t middle_at = at + (after_at - at) / 2;

		*(period_start_at(zone, middle_at, length_us) > start_at ? &after_at : &at) =
			middle_at;
	}
	return after_at;
}

int64_t period_round_length_us(double at_least_us)
{
	static const int64_t lengths_s[] = {1,	 2,   5,    10,	  15,	30,    60,    120,  300,
					    600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
	int64_t days_us = DAY_US;

	for (size_t i = 0; i < ARRAY_SIZE(lengths_s); i++)
		if (lengths_s[i] * SECOND_US >= at_least_us)
			return lengths_s[i] * SECOND_US;
	while (days_us < at_least_us && days_us < INT64_MAX / 4)
		days_us *= 2;
	return days_us;
}

struct periods periods_cut(const struct zone *zone, int64_t from_at, int64_t to_at,
			   int64_t length_us)
{
	int64_t *edges_at = NULL, at = period_start_at(zone, from_at, length_us);
	size_t count = 0;

	for (; at <= to_at; at = period_end_at(zone, at, length_us))
		*ARRAY_PUSH(edges_at, count) = at;
	*ARRAY_PUSH(edges_at, count) = at;
	return (struct periods){length_us, count - 1, edges_at};
}

void periods_free(struct periods *periods)
{
	free(periods->edges_at);
	*periods = (struct periods){0};
}

size_t periods_find(const struct periods *periods, int64_t at)
{
	size_t low = 0, high = periods->count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(periods->edges_at[middle] <= at ? &low : &high) = middle;
	}
	return low;
}
