#include "diagnose/lags.h"

#include <stdlib.h>
#include <sys/param.h>

#define ZONE_HOURS_MAX 26
/* From this many lags on, the least two are passed over, in case the sender misdated them. */
#define TRIMMED_SAMPLES_MIN 40

int64_t lags_whole_hours(int64_t lag_us)
{
	if (!lags_is_usable(lag_us) || llabs(lag_us) < HOUR_US - LAGS_ZONE_TOLERANCE_US)
		return 0;

	int64_t hours = (lag_us + (lag_us < 0 ? -HOUR_US : HOUR_US) / 2) / HOUR_US;

	return llabs(hours) <= ZONE_HOURS_MAX &&
			       llabs(lag_us - hours * HOUR_US) <= LAGS_ZONE_TOLERANCE_US
		       ? hours
		       : 0;
}

void lags_floor_add(struct lag_floor *floor, int64_t lag_us)
{
	int64_t at = MIN(floor->count, FLOOR_LAGS);

	floor->count++;
	for (; at > 0 && floor->least_us[at - 1] > lag_us; at--)
		if (at < FLOOR_LAGS)
			floor->least_us[at] = floor->least_us[at - 1];
	if (at < FLOOR_LAGS)
		floor->least_us[at] = lag_us;
}

int64_t lags_floor_us(const struct lag_floor *floor)
{
	return floor->least_us[floor->count >= TRIMMED_SAMPLES_MIN ? 2 : 0];
}

int64_t lags_floor_doubt_us(const struct lag_floor *floor)
{
	return 2 * (floor->least_us[MIN(floor->count, FLOOR_LAGS) - 1] - lags_floor_us(floor));
}

void lags_recent_add(struct recent_lags *recent, int64_t sender_at, int64_t lag_us)
{
	/* Files come in any order, and an older one must not displace the latest lags. */
	if (sender_at + lag_us < recent->newest_at - 5 * MINUTE_US)
		return;
	recent->newest_at = MAX(recent->newest_at, sender_at + lag_us);
	recent->sender_at[recent->count % RECENT_LAGS] = sender_at;
	recent->lag_us[recent->count++ % RECENT_LAGS] = lag_us;
}

struct lag_floor lags_recent_floor(const struct recent_lags *recent,
				   const struct recent_lags *during, int64_t bar_us)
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
			lags_floor_add(&floor, recent->lag_us[i]);
	return floor;
}
