/* What is kept of one sender's lags on one host, as evidence about clocks. */
#pragma once

#include <stdint.h>

#define FLOOR_LAGS 4
#define RECENT_LAGS 16

/* The least few lags, in order. A delay only ever adds to a lag, so these show the clocks. */
struct lag_floor {
	int64_t count;
	int64_t least_us[FLOOR_LAGS];
};

void floor_add(struct lag_floor *floor, int64_t lag_us);
int64_t floor_us(const struct lag_floor *floor);
/* How far the true floor may lie under the one seen: few or scattered lags leave it vague. */
int64_t floor_doubt_us(const struct lag_floor *floor);

/* A ring of the latest lags, dated by the sender's clock, which every host shares. */
struct recent_lags {
	int64_t count, newest_at;
	int64_t sender_at[RECENT_LAGS], lag_us[RECENT_LAGS];
};

void recent_add(struct recent_lags *recent, int64_t sender_at, int64_t lag_us);
/* Of the lags from the time that the full ring `during` spans, those under `bar_us`. */
struct lag_floor recent_floor(const struct recent_lags *recent, const struct recent_lags *during,
			      int64_t bar_us);
