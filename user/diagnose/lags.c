#include "diagnose/lags.h"

#include <sys/param.h>

#include "base/time.h"

/* With this many lags, the least one or two may be a sender's slip. */
#define TRIMMED_SAMPLES_MIN 40

void floor_add(struct lag_floor *floor, int64_t lag_us)
{
	int64_t at = MIN(floor->count, FLOOR_LAGS);

	floor->count++;
	for (; at > 0 && floor->least_us[at - 1] > lag_us; at--)
		if (at < FLOOR_LAGS)
			floor->least_us[at] = floor->least_us[at - 1];
	if (at < FLOOR_LAGS)
		floor->least_us[at] = lag_us;
}

int64_t floor_us(const struct lag_floor *floor)
{
	return floor->least_us[floor->count >= TRIMMED_SAMPLES_MIN ? 2 : 0];
}

int64_t floor_doubt_us(const struct lag_floor *floor)
{
	return 2 * (floor->least_us[MIN(floor->count, FLOOR_LAGS) - 1] - floor_us(floor));
}

void recent_add(struct recent_lags *recent, int64_t sender_at, int64_t lag_us)
{
	/* An older file may be given after a newer one. */
	if (sender_at + lag_us < recent->newest_at - 5 * MINUTE_US)
		return;
	recent->newest_at = MAX(recent->newest_at, sender_at + lag_us);
	recent->sender_at[recent->count % RECENT_LAGS] = sender_at;
	recent->lag_us[recent->count++ % RECENT_LAGS] = lag_us;
}

struct lag_floor recent_floor(const struct recent_lags *recent, const struct recent_lags *during,
			      int64_t bar_us)
{
	int64_t from_at = INT64_MAX, to_at = INT64_MIN;
	struct lag_floor floor = {0};

	for (int i = 0; i < RECENT_LAGS; i++) {
		from_at = MIN(from_at, during->sender_at[i]);
		to_at = MAX(to_at, during->sender_at[i]);
	}
	for (int i = 0; i < MIN(recent->count, RECENT_LAGS); i++)
		if (recent->sender_at[i] >= from_at && recent->sender_at[i] <= to_at &&
		    recent->lag_us[i] < bar_us)
			floor_add(&floor, recent->lag_us[i]);
	return floor;
}
