/* Times as text. An `at` is microseconds since the epoch. Nothing here makes a system call. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/zone.h"

/* "2026-03-01T09:30:00.250000+08:00": the date is [0, 10), the time to the ms [11, 23). */
#define TIMESTAMP_LENGTH 32
#define TIMESTAMP_SIZE (TIMESTAMP_LENGTH + 1)

/* RFC 3339, in UTC if `zone` is NULL. Returns `out`. */
char *timestamp_format(char out[TIMESTAMP_SIZE], int64_t at, const struct zone *zone);

/* The same. The result lasts until the end of the enclosing block. */
#define TIMESTAMP(at, zone) timestamp_format((char[TIMESTAMP_SIZE]){0}, (at), (zone))

/*
 * For a sentence, to the second: "2026-03-01 09:30:00 UTC+08:00", or "2026-03-01 01:30:00 UTC".
 * timestamp_parse reads it back.
 */
char *timestamp_plain(char out[TIMESTAMP_SIZE], int64_t at, const struct zone *zone);
#define TIMESTAMP_PLAIN(at, zone) timestamp_plain((char[TIMESTAMP_SIZE]){0}, (at), (zone))
/* Where the time of day and the zone begin in that. */
#define TIMESTAMP_PLAIN_TIME 11
#define TIMESTAMP_PLAIN_ZONE 20

/*
 * "2026-03-01 09:30:00 to 11:00:00 UTC". The date and the offset are given twice only if they
 * change, and a period within one second is one time.
 */
#define TIMESTAMP_PERIOD_SIZE (2 * TIMESTAMP_SIZE + 4)
char *timestamp_period(char out[TIMESTAMP_PERIOD_SIZE], int64_t from_at, int64_t to_at,
		       const struct zone *zone);
#define TIMESTAMP_PERIOD(from_at, to_at, zone)                                                     \
	timestamp_period((char[TIMESTAMP_PERIOD_SIZE]){0}, (from_at), (to_at), (zone))

/* In UTC, with no NUL. Returns the end. */
char *timestamp_put(char *out, int64_t at);

enum timestamp_result {
	TIMESTAMP_OK,
	TIMESTAMP_INVALID,
	TIMESTAMP_NO_ZONE,   /* a good time that names no zone, and `zone` is NULL */
	TIMESTAMP_AMBIGUOUS, /* 01/02/2026, and no order was given */
	TIMESTAMP_REPEATED,  /* the zone's clocks showed this time twice, or skipped it */
	TIMESTAMP_ROUNDED,   /* 1.77E+12: a spreadsheet has dropped its digits */
	TIMESTAMP_RESULT_COUNT
};

enum date_order {
	DATE_ORDER_UNKNOWN,
	DATE_ORDER_DAY_FIRST,
	DATE_ORDER_MONTH_FIRST,
};

/*
 * Reads ISO 8601 and RFC 3339 (0 to 9 fraction digits), RFC 2822, yyyyMMddHHmmss, epoch seconds,
 * ms, µs or ns, and what spreadsheets write ("3/14/2026 2:05 PM", "14 Mar 2026 14:05").
 * `zone` is for a time that names none, and may be NULL. Sets `at` only on TIMESTAMP_OK.
 */
enum timestamp_result timestamp_parse(const char *text, size_t length, const struct zone *zone,
				      int64_t *at);

struct timestamp_reading {
	const struct zone *zone;
	enum date_order order; /* for dates that start with the day or the month */
	/* Set by the call: */
	enum date_order proven_order; /* what this text shows, as 25/12/2026 does */
	int64_t resolution_us;	      /* a day for a bare date, a minute for 14:05, and so on */
	int64_t at;
};

enum timestamp_result timestamp_read(const char *text, size_t length,
				     struct timestamp_reading *reading);
