#include "report/lateness.h"

#include <string.h>
#include <sys/param.h>

#include "diagnose/lags.h"
#include "record/judge.h"

/* No provider retries for longer, so an older time is not that of what the notice announces. */
#define SENDERS_TIME_MAX_US (31 * DAY_US)

int64_t lateness_done_at(const struct callback *callback)
{
	int64_t done_at = callback->arrived_at + MAX(callback->total_us, 0);

	return MAX(done_at, MAX(callback->handled_at, callback->visible_at));
}

static int64_t offset_of(const struct finding *clock)
{
	return clock && lags_is_usable(clock->offset_us) ? clock->offset_us : 0;
}

/*
 * A zone may be only one provider's mistake, so it is taken out only of a lag that shows it. A
 * clock may have been wrong for only a while, so a slow one adds nothing.
 */
static int64_t straighten_us(int64_t lag_us, const struct finding *clock)
{
	int64_t offset_us = offset_of(clock);

	if (!offset_us)
		return 0;
	if (clock->cause != CAUSE_ZONE_MISMATCH)
		return lag_us - MAX(offset_us, 0);
	if (offset_us < 0)
		return lag_us < -LAGS_ZONE_TOLERANCE_US ? lag_us - offset_us : lag_us;
	return lag_us >= offset_us - LAGS_ZONE_TOLERANCE_US ? lag_us - offset_us : lag_us;
}

/* From the sender's earliest time to the arrival, or 0. */
static int64_t before_arrival_us(const struct story *story, const struct callback *callback,
				 const struct finding *first_clock)
{
	int64_t from_at = callback->paid_at != NUMBER_NULL   ? callback->paid_at
			  : callback->sent_at != NUMBER_NULL ? callback->sent_at
							     : callback->attempt_sent_at;
	int64_t lag_us = lags_between_us(from_at, callback->arrived_at);
	/* This much is by the sender's clock alone. */
	int64_t sure_us = lags_between_us(from_at, judge_sent_at(callback));

	if (!lags_is_usable(lag_us) || lag_us > SENDERS_TIME_MAX_US)
		return 0;
	if (!first_clock)
		return MAX(lag_us, 0);
	for (const struct finding *clock = first_clock;
	     clock < story->clocks + story->clock_count && !strcmp(clock->host, first_clock->host);
	     clock++) {
		lag_us = straighten_us(lag_us, clock);
		if (clock->cause == CAUSE_ZONE_MISMATCH)
			sure_us = 0;
	}
	return MAX(MAX(lag_us, sure_us > SENDERS_TIME_MAX_US ? 0 : sure_us), 0);
}

struct lateness lateness_of(const struct story *story, const struct record *attempt,
			    const struct first_arrival *first)
{
	const struct callback *callback = &attempt->callback;
	const struct finding *clock = story_wrong_clock(story, attempt->host);
	int64_t before_us = before_arrival_us(story, callback, clock);
	struct lateness lateness = {.origin = LATENESS_FROM_ARRIVAL};

	if (first && first->at < callback->arrived_at) {
		lateness.us = callback->arrived_at - first->at;
		if (!story_clocks_agree(first->clock, clock)) {
			lateness.us -= MAX(offset_of(clock), 0) - MIN(offset_of(first->clock), 0);
			lateness.us = MAX(lateness.us, 0);
			lateness.clock = clock ?: first->clock;
		}
	}
	if (before_us > lateness.us)
		lateness =
			(struct lateness){before_us,
					  callback->paid_at != NUMBER_NULL ? LATENESS_FROM_PAYMENT
									   : LATENESS_FROM_SENDING,
					  clock};
	lateness.us += lateness_done_at(callback) - callback->arrived_at;
	return lateness;
}
