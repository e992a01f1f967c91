#include "diagnose/clock_evidence.h"

#include <string.h>
#include <sys/param.h>

#include "provider/habits.h"
#include "record/judge.h"

const struct sender *clock_evidence_find_sender(const struct clock_evidence *evidence,
						const char *provider)
{
	for (size_t i = 0; i < evidence->sender_count; i++)
		if (!strcmp(evidence->senders[i].provider, provider))
			return &evidence->senders[i];
	return NULL;
}

/* A record that does not say is judged by what its provider is known to write. */
static bool lacks_zone(const struct callback *c)
{
	if (c->zone_assumed != TRUTH_NULL)
		return c->zone_assumed == TRUTH_TRUE;
	return !c->provider[0] || provider_habits(c->provider)->times_lack_zone;
}

enum sender_time clock_evidence_add_callback(struct clock_evidence *evidence,
					     const struct callback *c,
					     const struct max_offset *max_offset)
{
	int64_t sender_at = judge_sent_at(c);
	int64_t lag_us = lags_between_us(sender_at, c->first_byte_at);

	if (!lags_is_usable(lag_us))
		return SENDER_TIME_PLAUSIBLE;

	struct sender *sender = (struct sender *)clock_evidence_find_sender(evidence, c->provider);

	if (!sender) {
		if (evidence->sender_count == SENDERS_MAX)
			return SENDER_TIME_PLAUSIBLE;
		sender = &evidence->senders[evidence->sender_count++];
		memcpy(sender->provider, c->provider, sizeof(sender->provider));
	}

	bool whole_second = sender_at % SECOND_US == 0;
	bool retry = c->attempt > 1 && c->attempt_sent_at == NUMBER_NULL;
	int64_t arrival_us = lags_between_us(sender_at, c->arrived_at);
	int64_t hours = lags_whole_hours(lag_us);

	sender->callbacks += !retry || hours;
	sender->fractions |= !whole_second;
	lags_floor_add(&sender->first_byte, lag_us);
	if (!retry && lags_is_usable(arrival_us)) {
		lags_floor_add(&sender->arrival, arrival_us);
		lags_recent_add(&sender->recent, sender_at, arrival_us);
	}
	if (!hours && c->attempt <= 1)
		hours = lags_whole_hours(lags_between_us(c->paid_at, c->first_byte_at));
	/* Nothing but a zone makes a callback hours early. A late one must have had a zone to miss.
	 */
	if (hours && (hours < 0 || (!retry && lacks_zone(c)))) {
		sender->zone_assumed |= lacks_zone(c);
		/* A majority vote (Boyer-Moore) finds the hours that most of them share. */
		if (!sender->zone_votes)
			sender->zone_hours = hours;
		sender->zone_votes += sender->zone_hours == hours ? 1 : -1;
		sender->zoned++;
		return SENDER_TIME_ZONED;
	}
	if (!judge_is_early(c, max_offset->us))
		return SENDER_TIME_PLAUSIBLE;
	sender->early++;
	return SENDER_TIME_EARLY;
}

void clock_evidence_add_record(struct clock_evidence *evidence, const struct clock_record *record,
			       const struct max_offset *max_offset)
{
	bool measured = lags_is_usable(record->offset_us);
	bool drifted = record->state == CLOCK_STATE_DRIFTED;

	/* The record's state was judged by the --max-offset of its trace. */
	if (measured && (max_offset->given || record->state == CLOCK_STATE_NULL))
		drifted = lags_size_us(record->offset_us) - MAX(record->offset_error_us, 0) >
			  max_offset->us;
	if (drifted &&
	    lags_size_us(record->offset_us) >= lags_size_us(evidence->drifted.offset_us)) {
		evidence->drifted = *record;
		evidence->drifted.state = CLOCK_STATE_DRIFTED;
	}
	if (measured && !drifted && lags_size_us(record->offset_us) <= max_offset->us)
		evidence->verified = true;
	if (lags_is_usable(record->step_us) && record->step_us) {
		evidence->steps++;
		if (lags_size_us(record->step_us) > lags_size_us(evidence->largest_step_us))
			evidence->largest_step_us = record->step_us;
	}
	if (!evidence->recorded || record->at >= evidence->latest.at ||
	    record->step_us != NUMBER_NULL)
		evidence->latest = *record;
	evidence->recorded = true;
}
