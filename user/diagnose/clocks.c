/* Whether a host's clock is wrong: by NTP, by its peers, by its senders' times, or by a step. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "base/time.h"
#include "diagnose/state.h"
#include "record/judge.h"

#define ZONE_HOURS_MAX 26
#define ZONE_TOLERANCE_US (120 * SECOND_US)
#define LAG_MAX_US (200 * 8760 * HOUR_US)
#define PEER_SAMPLES_MIN 3

static bool is_usable(int64_t lag_us)
{
	return lag_us > -LAG_MAX_US && lag_us < LAG_MAX_US;
}

/* The whole hours that a lag is close to, or 0. */
static int64_t whole_hours(int64_t lag_us)
{
	if (!is_usable(lag_us) || llabs(lag_us) < HOUR_US - ZONE_TOLERANCE_US)
		return 0;

	int64_t hours = (lag_us + (lag_us < 0 ? -HOUR_US : HOUR_US) / 2) / HOUR_US;

	return llabs(hours) <= ZONE_HOURS_MAX &&
			       llabs(lag_us - hours * HOUR_US) <= ZONE_TOLERANCE_US
		       ? hours
		       : 0;
}

static const struct sender *find_sender(const struct clock_evidence *evidence, const char *provider)
{
	for (size_t i = 0; i < evidence->sender_count; i++)
		if (!strcmp(evidence->senders[i].provider, provider))
			return &evidence->senders[i];
	return NULL;
}

enum sender_time clock_evidence_add_callback(const struct diagnosis *diagnosis,
					     struct clock_evidence *evidence,
					     const struct callback *c)
{
	int64_t sender_at = judge_sent_at(c);
	int64_t lag_us = elapsed_us(sender_at, c->first_byte_at);

	if (!is_usable(lag_us))
		return SENDER_TIME_PLAUSIBLE;

	struct sender *sender = (struct sender *)find_sender(evidence, c->provider);

	if (!sender) {
		if (evidence->sender_count == SENDERS_MAX)
			return SENDER_TIME_PLAUSIBLE;
		sender = &evidence->senders[evidence->sender_count++];
		memcpy(sender->provider, c->provider, sizeof(sender->provider));
	}

	bool whole_second = sender_at % SECOND_US == 0;
	bool retry = c->attempt > 1 && c->attempt_sent_at == NUMBER_NULL;
	int64_t arrival_us = elapsed_us(sender_at, c->arrived_at);
	int64_t hours = whole_hours(lag_us);

	sender->callbacks += !retry || hours;
	sender->fractions |= !whole_second;
	floor_add(&sender->first_byte, lag_us);
	if (!retry && is_usable(arrival_us)) {
		floor_add(&sender->arrival, arrival_us);
		recent_add(&sender->recent, sender_at, arrival_us);
	}
	if (!hours && c->attempt <= 1)
		hours = whole_hours(elapsed_us(c->paid_at, c->first_byte_at));
	if (hours && (hours < 0 || !retry)) {
		/* A majority vote (Boyer-Moore) finds the hours that most of them share. */
		if (!sender->zone_votes)
			sender->zone_hours = hours;
		sender->zone_votes += sender->zone_hours == hours ? 1 : -1;
		sender->zoned++;
		return SENDER_TIME_ZONED;
	}
	if (!judge_is_early(c, diagnosis->max_offset_us))
		return SENDER_TIME_PLAUSIBLE;
	sender->early++;
	return SENDER_TIME_EARLY;
}

static int64_t size_us(int64_t offset_us)
{
	return offset_us == NUMBER_NULL ? 0 : llabs(offset_us);
}

void clock_evidence_add_record(const struct diagnosis *diagnosis, struct clock_evidence *evidence,
			       const struct clock_record *record)
{
	bool measured = is_usable(record->offset_us);
	bool drifted = record->state == CLOCK_STATE_DRIFTED;

	/* The record's state was judged by the --max-offset of its trace. */
	if (measured && (diagnosis->max_offset_given || record->state == CLOCK_STATE_NULL))
		drifted = size_us(record->offset_us) - MAX(record->offset_error_us, 0) >
			  diagnosis->max_offset_us;
	if (drifted && size_us(record->offset_us) >= size_us(evidence->drifted.offset_us)) {
		evidence->drifted = *record;
		evidence->drifted.state = CLOCK_STATE_DRIFTED;
	}
	if (measured && !drifted && size_us(record->offset_us) <= diagnosis->max_offset_us)
		evidence->verified = true;
	if (is_usable(record->step_us) && record->step_us) {
		evidence->steps++;
		if (size_us(record->step_us) > size_us(evidence->largest_step_us))
			evidence->largest_step_us = record->step_us;
	}
	if (!evidence->recorded || record->at >= evidence->latest.at ||
	    record->step_us != NUMBER_NULL)
		evidence->latest = *record;
	evidence->recorded = true;
}

static bool is_verified(const struct host *host)
{
	return host->clock.verified && host->clock.drifted.state == CLOCK_STATE_NULL &&
	       !host->clock.steps;
}

static const char *sender_name(const struct sender *sender)
{
	return sender->provider[0] ? sender->provider : "the sender";
}

#define OFFSET_WORDS(offset_us)                                                                    \
	TEXT_DURATION(size_us(offset_us)), (offset_us) < 0 ? "behind" : "ahead of"

static bool by_ntp(const struct diagnosis *diagnosis, const struct host *host,
		   struct clock_opinion *opinion)
{
	const struct clock_record *drifted = &host->clock.drifted, *latest = &host->clock.latest;

	if (drifted->state == CLOCK_STATE_NULL)
		return false;
	opinion->offset_us = drifted->offset_us;
	opinion->source = "ntp";
	opinion->confidence = CONFIDENCE_HIGH;
	if (drifted->offset_us == NUMBER_NULL) {
		wording_add(opinion->evidence, "The clock of %s was recorded as drifted.",
			    host->name);
		return true;
	}
	wording_add(opinion->evidence, "The clock of %s was %s %s %s.", host->name,
		    OFFSET_WORDS(drifted->offset_us),
		    drifted->offset_source[0] ? drifted->offset_source : "its reference");
	if (latest->offset_us != NUMBER_NULL &&
	    size_us(latest->offset_us) <= diagnosis->max_offset_us)
		wording_add(opinion->evidence, "It has since been corrected.");
	return true;
}

struct peer {
	const struct host *host;
	const struct sender *sender;
};

static int lower_floor_first(const void *left, const void *right)
{
	int64_t a = floor_us(&((const struct peer *)left)->sender->first_byte);
	int64_t b = floor_us(&((const struct peer *)right)->sender->first_byte);

	return (a > b) - (a < b);
}

/*
 * The host to measure the others against: one that NTP vouches for, else the median. Of the two
 * in the middle, it is the one whose least lag is nearer to zero, and not impossible.
 */
static struct peer reference_peer(const struct diagnosis *diagnosis, const char *provider,
				  size_t *count)
{
	struct peer peers[HOSTS_MAX];

	*count = 0;
	for (size_t i = 0; i < diagnosis->host_count; i++) {
		const struct host *host = diagnosis->hosts[i];
		const struct sender *sender = find_sender(&host->clock, provider);

		if (sender && sender->arrival.count >= PEER_SAMPLES_MIN &&
		    host->clock.drifted.state == CLOCK_STATE_NULL)
			peers[(*count)++] = (struct peer){host, sender};
	}
	if (!*count)
		return (struct peer){0};
	qsort(peers, *count, sizeof(peers[0]), lower_floor_first);
	for (size_t i = 0; i < *count; i++)
		if (is_verified(peers[i].host))
			return peers[i];

	struct peer lower = peers[(*count - 1) / 2], upper = peers[*count / 2];
	bool impossible = lower.sender->early * 2 > lower.sender->callbacks ||
			  (lower.sender->early > 1 && !upper.sender->early);

	return impossible || lower.sender->zone_hours < 0 ? upper : lower;
}

/* Retries of attempts that failed on another host are late by any clock. */
static bool can_compare(const struct host *host)
{
	return !is_verified(host) &&
	       host->tallies[SYMPTOM_ARRIVED_LATE].excused * 2 <= host->events;
}

static bool by_peers(const struct diagnosis *diagnosis, const struct host *host,
		     struct clock_opinion *opinion)
{
	if (!can_compare(host))
		return false;
	for (size_t i = 0; i < host->clock.sender_count; i++) {
		const struct sender *own = &host->clock.senders[i];
		size_t count;
		struct peer peer = reference_peer(diagnosis, own->provider, &count);

		if (!peer.host || peer.host == host || own->arrival.count < PEER_SAMPLES_MIN)
			continue;

		int64_t own_us = floor_us(&own->first_byte),
			peer_us = floor_us(&peer.sender->first_byte);
		/* A slow handshake on the later host delays its first bytes, and is no drift. */
		const struct lag_floor *later =
			own_us > peer_us ? &own->arrival : &peer.sender->arrival;
		const struct lag_floor *earlier =
			own_us > peer_us ? &peer.sender->first_byte : &own->first_byte;
		/* One misdated callback must not make a host's floor. */
		int64_t gap_us = MIN(floor_us(later), MAX(own_us, peer_us)) -
				 MAX(floor_us(earlier), earlier->least_us[1]);
		int64_t rounding_us = own->fractions && peer.sender->fractions ? 0 : SECOND_US;

		if (gap_us - rounding_us - floor_doubt_us(later) <= diagnosis->max_offset_us)
			continue;
		opinion->offset_us = own_us - peer_us;
		opinion->source = "peers";
		opinion->confidence = count > 2 || own->early || is_verified(peer.host)
					      ? CONFIDENCE_HIGH
					      : CONFIDENCE_MEDIUM;
		wording_add(
			opinion->evidence,
			"The clock of %s is about %s %s its peers': the least lag from %s is %s there, and %s on %s.",
			host->name, OFFSET_WORDS(opinion->offset_us), sender_name(own),
			TEXT_DURATION(own_us), TEXT_DURATION(peer_us), peer.host->name);
		return true;
	}
	return false;
}

/* A clock that turned fast keeps the least lag of its good days, so by_peers misses it. */
static bool by_peers_lately(const struct diagnosis *diagnosis, const struct host *host,
			    struct clock_opinion *opinion)
{
	for (size_t i = 0; can_compare(host) && i < host->clock.sender_count; i++) {
		const struct sender *own = &host->clock.senders[i];

		if (own->recent.count < RECENT_LAGS)
			continue;

		struct lag_floor lately = recent_floor(&own->recent, &own->recent, INT64_MAX);
		int64_t bar_us = floor_us(&lately) - floor_doubt_us(&lately) -
				 (own->fractions ? 0 : SECOND_US) - diagnosis->max_offset_us;
		int64_t peer_us = INT64_MIN;
		int votes = 0;

		for (size_t j = 0; floor_us(&own->arrival) < bar_us && j < diagnosis->host_count;
		     j++) {
			const struct host *peer = diagnosis->hosts[j];
			const struct sender *theirs = find_sender(&peer->clock, own->provider);

			if (peer == host || !theirs || theirs->early)
				continue;

			struct lag_floor all =
				recent_floor(&theirs->recent, &own->recent, INT64_MAX);
			struct lag_floor prompt =
				recent_floor(&theirs->recent, &own->recent, bar_us);

			/* A few prompt callbacks among late ones would be a provider catching up.
			 */
			if (prompt.count >= PEER_SAMPLES_MIN && prompt.count * 2 > all.count) {
				peer_us = MAX(peer_us, floor_us(&prompt));
				votes++;
			} else {
				votes -= all.count >= PEER_SAMPLES_MIN;
			}
		}
		if (votes <= 0)
			continue;
		opinion->offset_us = floor_us(&lately) - peer_us;
		opinion->source = "peers";
		opinion->confidence = CONFIDENCE_MEDIUM;
		opinion->callbacks = MAX(RECENT_LAGS, host->tallies[SYMPTOM_ARRIVED_LATE].count);
		wording_add(
			opinion->evidence,
			"The clock of %s has come to be about %s %s its peers': the least lag from %s rose from %s to %s there, and is %s elsewhere.",
			host->name, OFFSET_WORDS(opinion->offset_us), sender_name(own),
			TEXT_DURATION(floor_us(&own->arrival)), TEXT_DURATION(floor_us(&lately)),
			TEXT_DURATION(peer_us));
		return true;
	}
	return false;
}

/* Whether a better clock, or another provider's times, put the fault with this sender. */
static bool sender_is_wrong(const struct diagnosis *diagnosis, const struct host *host,
			    const struct sender *suspect)
{
	size_t count;
	struct peer peer = reference_peer(diagnosis, suspect->provider, &count);

	if (is_verified(host) || (peer.host && is_verified(peer.host) && peer.sender->early))
		return true;
	/* Where only some of its callbacks came early, the clock was wrong for only a while. */
	if (suspect->early * 2 < suspect->callbacks)
		return false;
	for (size_t i = 0; i < host->clock.sender_count; i++) {
		const struct sender *other = &host->clock.senders[i];

		if (!other->early && other->first_byte.count >= PEER_SAMPLES_MIN &&
		    llabs(floor_us(&other->first_byte)) < SECOND_US &&
		    floor_us(&suspect->first_byte) < -3 * SECOND_US)
			return true;
	}
	return false;
}

static bool by_senders(const struct diagnosis *diagnosis, const struct host *host,
		       struct clock_opinion *opinion)
{
	const struct sender *worst = host->clock.senders;

	if (!rules_judge(diagnosis, host, SYMPTOM_EARLY).found)
		return false;
	for (size_t i = 1; i < host->clock.sender_count; i++)
		if (host->clock.senders[i].early > worst->early)
			worst = &host->clock.senders[i];

	int64_t lag_us = worst->early > FLOOR_LAGS ? floor_us(&worst->first_byte)
						   : worst->first_byte.least_us[0];

	if (sender_is_wrong(diagnosis, host, worst)) {
		wording_add(
			opinion->doubt,
			"The times from %s are about %s ahead of the clock of %s, which other evidence shows to be right. Lags from that sender are short by as much.",
			sender_name(worst), TEXT_DURATION(-lag_us), host->name);
		return false;
	}
	opinion->offset_us = lag_us;
	opinion->source = "senders";
	opinion->confidence = CONFIDENCE_MEDIUM;
	opinion->callbacks = host->tallies[SYMPTOM_EARLY].count;
	wording_add(opinion->evidence,
		    "The clock of %s is at least %s behind that of %s%s: %" PRId64 " of %" PRId64
		    " callbacks arrived before they were sent.",
		    host->name, TEXT_DURATION(-lag_us), sender_name(worst),
		    worst->fractions ? "" : ", give or take a second of rounding",
		    opinion->callbacks, host->events);
	return true;
}

static bool by_step(const struct diagnosis *diagnosis, const struct host *host,
		    struct clock_opinion *opinion)
{
	if (size_us(host->clock.largest_step_us) <= diagnosis->max_offset_us)
		return false;
	opinion->offset_us = host->clock.largest_step_us;
	opinion->source = "step";
	opinion->confidence = CONFIDENCE_MEDIUM;
	opinion->callbacks = 0;
	wording_add(opinion->evidence,
		    "The clock of %s was wrong either before or after it was set.", host->name);
	return true;
}

void clock_judge_offset(const struct diagnosis *diagnosis, const struct host *host,
			struct clock_opinion *opinion)
{
	static bool (*const methods[])(const struct diagnosis *, const struct host *,
				       struct clock_opinion *) = {by_ntp, by_peers, by_senders,
								  by_peers_lately, by_step};
	const struct clock_evidence *clock = &host->clock;

	*opinion = (struct clock_opinion){.offset_us = NUMBER_NULL, .callbacks = host->all.count};
	for (size_t i = 0; i < ARRAY_SIZE(methods) && opinion->cause == CAUSE_HEALTHY; i++)
		if (methods[i](diagnosis, host, opinion))
			opinion->cause = whole_hours(opinion->offset_us) ? CAUSE_ZONE_MISMATCH
									 : CAUSE_CLOCK_DRIFT;
	if (clock->steps)
		wording_add(opinion->cause == CAUSE_HEALTHY ? opinion->doubt : opinion->evidence,
			    "A step moved the clock of %s %s by %s (%" PRId64 " in all).",
			    host->name, clock->largest_step_us < 0 ? "back" : "forward",
			    TEXT_DURATION(size_us(clock->largest_step_us)), clock->steps);
	if (opinion->cause != CAUSE_HEALTHY && clock->latest.state == CLOCK_STATE_STALE)
		wording_add(opinion->evidence, "No NTP daemon has updated it for over an hour.");
	else if (opinion->cause != CAUSE_HEALTHY && clock->latest.synced == TRUTH_FALSE)
		wording_add(opinion->evidence, "The kernel calls it unsynchronised.");
}

void clock_judge_zone(const struct host *host, struct clock_opinion *opinion)
{
	*opinion = (struct clock_opinion){.offset_us = NUMBER_NULL, .source = "senders"};
	for (size_t i = 0; i < host->clock.sender_count; i++) {
		const struct sender *sender = &host->clock.senders[i];
		/* A callback can be an hour late by chance, but never an hour early. */
		double needed = sender->zone_hours < 0 ? FINDING_SHARE : 0.5;

		if (!sender->zone_votes ||
		    (double)sender->zone_votes < needed * (double)sender->callbacks)
			continue;
		opinion->cause = CAUSE_ZONE_MISMATCH;
		opinion->confidence = sender->zoned >= 10 ? CONFIDENCE_HIGH : CONFIDENCE_LOW;
		opinion->offset_us = sender->zone_hours * HOUR_US;
		opinion->callbacks += sender->zoned;
		wording_add(
			opinion->evidence,
			"On %s, %" PRId64 " of %" PRId64
			" callbacks from %s arrived %lld hour%s %s a time written in them, to within 2 minutes.",
			host->name, sender->zoned, sender->callbacks, sender_name(sender),
			llabs(sender->zone_hours), llabs(sender->zone_hours) == 1 ? "" : "s",
			sender->zone_hours < 0 ? "before" : "after");
	}
}

void diagnosis_host_clock(const struct diagnosis *diagnosis, size_t index, struct host_clock *clock)
{
	const struct host *host = diagnosis->hosts[index];
	const struct clock_evidence *evidence = &host->clock;
	struct clock_opinion offset, zone;
	struct record none;

	record_init(&none, RECORD_CLOCK);
	clock_judge_offset(diagnosis, host, &offset);
	clock_judge_zone(host, &zone);
	*clock = (struct host_clock){
		.callbacks = host->all.count,
		.latest = evidence->recorded ? evidence->latest : none.clock,
		.state = offset.cause == CAUSE_HEALTHY ? evidence->latest.state
						       : CLOCK_STATE_DRIFTED,
		.offset_us = offset.offset_us,
		.offset_source = offset.offset_us == NUMBER_NULL ? NULL : offset.source,
		.min_lag_us = NUMBER_NULL,
		.steps = evidence->steps,
		.largest_step_us = evidence->steps ? evidence->largest_step_us : NUMBER_NULL,
		.zone_offset_us = zone.offset_us,
	};
	memcpy(clock->host, host->name, sizeof(clock->host));
	if (clock->offset_us == NUMBER_NULL && clock->latest.offset_us != NUMBER_NULL) {
		clock->offset_us = clock->latest.offset_us;
		clock->offset_source = "ntp";
	}
	for (size_t i = 0; i < evidence->sender_count; i++) {
		int64_t least_us = evidence->senders[i].first_byte.least_us[0];

		if (clock->min_lag_us == NUMBER_NULL || least_us < clock->min_lag_us)
			clock->min_lag_us = least_us;
	}
}
