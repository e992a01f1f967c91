#include "base/timestamp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/calendar.h"
#include "base/time.h"

/* Years 1 to 9999, less a day at each end for the zone. */
#define EARLIEST_AT (-719161 * DAY_US)
#define LATEST_AT (2932896 * DAY_US)

static void put_pair(char *out, unsigned value)
{
	out[0] = (char)('0' + value / 10);
	out[1] = (char)('0' + value % 10);
}

static int64_t clamp(int64_t at)
{
	return at < EARLIEST_AT ? EARLIEST_AT : at > LATEST_AT ? LATEST_AT : at;
}

static void put_second(char *out, int64_t at)
{
	int64_t midnight_at = calendar_floor(at, DAY_US);
	struct date date = calendar_date(midnight_at / DAY_US);
	unsigned seconds = (at - midnight_at) / SECOND_US;

	put_pair(out, date.year / 100);
	put_pair(out + 2, date.year % 100);
	put_pair(out + 5, date.month);
	put_pair(out + 8, date.day);
	put_pair(out + 11, seconds / 3600);
	put_pair(out + 14, seconds / 60 % 60);
	put_pair(out + 17, seconds % 60);
}

char *timestamp_put(char *out, int64_t at)
{
	/* The last second's text is kept, because most of a record's dozen times fall in one. */
	static _Thread_local char second[TIMESTAMP_SIZE] = "1970-01-01T00:00:00.000000+00:00";
	static _Thread_local int64_t second_at;

	at = clamp(at);
	if (at < second_at || at - second_at >= SECOND_US) {
		second_at = calendar_floor(at, SECOND_US);
		put_second(second, second_at);
	}

	unsigned us = at - second_at;
	char *end = mempcpy(out, second, TIMESTAMP_LENGTH);

	put_pair(out + 20, us / 10000);
	put_pair(out + 22, us / 100 % 100);
	put_pair(out + 24, us % 100);
	return end;
}

char *timestamp_format(char out[TIMESTAMP_SIZE], int64_t at, const struct zone *zone)
{
	int minutes = zone_offset_s(zone, at) / 60;

	*timestamp_put(out, clamp(at) + minutes * MINUTE_US) = '\0';
	out[26] = minutes < 0 ? '-' : '+';
	put_pair(out + 27, abs(minutes) / 60);
	put_pair(out + 30, abs(minutes) % 60);
	return out;
}

char *timestamp_plain(char out[TIMESTAMP_SIZE], int64_t at, const struct zone *zone)
{
	const char *full = TIMESTAMP(at, zone), *offset = full + 26;

	snprintf(out, TIMESTAMP_SIZE, "%.10s %.8s UTC%.6s", full, full + 11,
		 strcmp(offset, "+00:00") ? offset : "");
	return out;
}

char *timestamp_period(char out[TIMESTAMP_PERIOD_SIZE], int64_t from_at, int64_t to_at,
		       const struct zone *zone)
{
	const char *from = TIMESTAMP_PLAIN(from_at, zone), *to = TIMESTAMP_PLAIN(to_at, zone);
	bool has_one_offset = !strcmp(from + TIMESTAMP_PLAIN_ZONE, to + TIMESTAMP_PLAIN_ZONE);
	bool has_one_date = !strncmp(from, to, TIMESTAMP_PLAIN_TIME);

	if (!strcmp(from, to))
		snprintf(out, TIMESTAMP_PERIOD_SIZE, "%s", from);
	else
		snprintf(out, TIMESTAMP_PERIOD_SIZE, "%.*s to %s",
			 has_one_offset ? TIMESTAMP_PLAIN_ZONE - 1 : TIMESTAMP_LENGTH, from,
			 has_one_date ? to + TIMESTAMP_PLAIN_TIME : to);
	return out;
}
