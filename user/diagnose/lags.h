/* Arithmetic on lags, and the few of one sender's that are kept as evidence about clocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/time.h"

/* As time_between, but also null on overflow: a file may hold any number. */
static inline int64_t lags_between_us(int64_t from_at, int64_t to_at)
{
	int64_t us;

	if (from_at == NUMBER_NULL || to_at == NUMBER_NULL ||
	    __builtin_sub_overflow(to_at, from_at, &us))
		return NUMBER_NULL;
	return us;
}

/* Under 200 years either way, and so not null. Arithmetic on such lags cannot overflow. */
static inline bool lags_is_usable(int64_t lag_us)
{
	return lag_us > -DAY_US * 365 * 200 && lag_us < DAY_US * 365 * 200;
}

/* The absolute value, or 0 for null. */
static inline int64_t lags_size_us(int64_t lag_us)
{
	return lag_us == NUMBER_NULL ? 0 : llabs(lag_us);
}

#define LAGS_ZONE_TOLERANCE_US (2 * MINUTE_US)

/* The whole hours, as a time zone would cause, that a lag is within 2 minutes of; or 0. */
int64_t lags_whole_hours(int64_t lag_us);

#define FLOOR_LAGS 4
#define RECENT_LAGS 16

/* The least few lags, in order. A delay only ever adds to a lag, so these show the clocks. */
struct lag_floor {
	int64_t count;
	int64_t least_us[FLOOR_LAGS];
};

void lags_floor_add(struct lag_floor *floor, int64_t lag_us);
int64_t lags_floor_us(const struct lag_floor *floor);
/* How far the true floor may lie under the one seen: few or scattered lags leave it vague. */
int64_t lags_floor_doubt_us(const struct lag_floor *floor);

/* A ring of the latest lags, dated by the sender's clock, which every host shares. */
struct recent_lags {
	int64_t count, newest_at;
	int64_t sender_at[RECENT_LAGS], lag_us[RECENT_LAGS];
};

void lags_recent_add(struct recent_lags *recent, int64_t sender_at, int64_t lag_us);
/* The floor of the lags that are under `bar_us` and date from the period of the full ring `during`.
 */
struct lag_floor lags_recent_floor(const struct recent_lags *recent,
				   const struct recent_lags *during, int64_t bar_us);
