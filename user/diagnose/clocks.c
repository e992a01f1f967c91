#include "diagnose/clocks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "base/time.h"
#include "diagnose/prevalence.h"
#include "diagnose/wording.h"

#define PEER_SAMPLES_MIN 3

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
	TEXT_DURATION(lags_size_us(offset_us)), (offset_us) < 0 ? "behind" : "ahead of"

static bool by_ntp(const struct fleet *fleet, const struct host *host,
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
	    lags_size_us(latest->offset_us) <= fleet->max_offset.us)
		wording_add(opinion->evidence, "It has since been corrected.");
	return true;
}

struct peer {
	const struct host *host;
	const struct sender *sender;
};

static int lower_floor_first(const void *left, const void *right)
{
	int64_t a = lags_floor_us(&((const struct peer *)left)->sender->first_byte);
	int64_t b = lags_floor_us(&((const struct peer *)right)->sender->first_byte);

	return (a > b) - (a < b);
}

/*
 * The host to measure the others against: one that NTP vouches for, else the median. Of the two
 * in the middle it is the one with the smaller least lag, unless its callbacks came early.
 */
static struct peer reference_peer(const struct fleet *fleet, const char *provider, size_t *count)
{
	struct peer peers[FLEET_HOSTS_MAX];

	*count = 0;
	for (size_t i = 0; i < fleet->host_count; i++) {
		const struct host *host = fleet->hosts[i];
		const struct sender *sender = clock_evidence_find_sender(&host->clock, provider);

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

/* A host's lags say nothing of its clock if most are of retries of attempts that failed elsewhere.
 */
static bool can_compare(const struct host *host)
{
	return !is_verified(host) &&
	       host_seen(host, SYMPTOM_ARRIVED_LATE)->excused * 2 <= host_whole(host)->events;
}

static bool by_peers(const struct fleet *fleet, const struct host *host,
		     struct clock_opinion *opinion)
{
	if (!can_compare(host))
		return false;
	for (size_t i = 0; i < host->clock.sender_count; i++) {
		const struct sender *own = &host->clock.senders[i];
		size_t count;
		struct peer peer = reference_peer(fleet, own->provider, &count);

		if (!peer.host || peer.host == host || own->arrival.count < PEER_SAMPLES_MIN)
			continue;

		int64_t own_us = lags_floor_us(&own->first_byte),
			peer_us = lags_floor_us(&peer.sender->first_byte);
		/* A slow handshake on the later host delays its first bytes, and is no drift. */
		const struct lag_floor *later =
			own_us > peer_us ? &own->arrival : &peer.sender->arrival;
		const struct lag_floor *earlier =
			own_us > peer_us ? &peer.sender->first_byte : &own->first_byte;
		/* The least lag is passed over, in case the sender misdated one callback. */
		int64_t gap_us = MIN(lags_floor_us(later), MAX(own_us, peer_us)) -
				 MAX(lags_floor_us(earlier), earlier->least_us[1]);
		int64_t rounding_us = own->fractions && peer.sender->fractions ? 0 : SECOND_US;

		if (gap_us - rounding_us - lags_floor_doubt_us(later) <= fleet->max_offset.us)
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

/* Finds a clock that turned fast midway. by_peers cannot: the least lag dates from before. */
static bool by_peers_lately(const struct fleet *fleet, const struct host *host,
			    struct clock_opinion *opinion)
{
	for (size_t i = 0; can_compare(host) && i < host->clock.sender_count; i++) {
		const struct sender *own = &host->clock.senders[i];

		if (own->recent.count < RECENT_LAGS)
			continue;

		struct lag_floor lately = lags_recent_floor(&own->recent, &own->recent, INT64_MAX);
		int64_t bar_us = lags_floor_us(&lately) - lags_floor_doubt_us(&lately) -
				 (own->fractions ? 0 : SECOND_US) - fleet->max_offset.us;
		int64_t peer_us = INT64_MIN;
		int votes = 0;

		for (size_t j = 0; lags_floor_us(&own->arrival) < bar_us && j < fleet->host_count;
		     j++) {
			const struct host *peer = fleet->hosts[j];
			const struct sender *theirs =
				clock_evidence_find_sender(&peer->clock, own->provider);

			if (peer == host || !theirs || theirs->early)
				continue;

			struct lag_floor all =
				lags_recent_floor(&theirs->recent, &own->recent, INT64_MAX);
			struct lag_floor prompt =
				lags_recent_floor(&theirs->recent, &own->recent, bar_us);

			/* Most must be prompt: a few could be a late provider catching up. */
			if (prompt.count >= PEER_SAMPLES_MIN && prompt.count * 2 > all.count) {
				peer_us = MAX(peer_us, lags_floor_us(&prompt));
				votes++;
			} else {
				votes -= all.count >= PEER_SAMPLES_MIN;
			}
		}
		if (votes <= 0)
			continue;
		opinion->offset_us = lags_floor_us(&lately) - peer_us;
		opinion->source = "peers";
		opinion->confidence = CONFIDENCE_MEDIUM;
		opinion->callbacks = MAX(RECENT_LAGS, host_seen(host, SYMPTOM_ARRIVED_LATE)->count);
		wording_add(
			opinion->evidence,
			"The clock of %s has come to be about %s %s its peers': the least lag from %s rose from %s to %s there, and is %s elsewhere.",
			host->name, OFFSET_WORDS(opinion->offset_us), sender_name(own),
			TEXT_DURATION(lags_floor_us(&own->arrival)),
			TEXT_DURATION(lags_floor_us(&lately)), TEXT_DURATION(peer_us));
		return true;
	}
	return false;
}

/* Whether a better clock, or another provider's times, put the fault with this sender. */
static bool sender_is_wrong(const struct fleet *fleet, const struct host *host,
			    const struct sender *suspect)
{
	size_t count;
	struct peer peer = reference_peer(fleet, suspect->provider, &count);

	if (is_verified(host) || (peer.host && is_verified(peer.host) && peer.sender->early))
		return true;
	/* Where only some of its callbacks came early, the clock was wrong for only a while. */
	if (suspect->early * 2 < suspect->callbacks)
		return false;
	for (size_t i = 0; i < host->clock.sender_count; i++) {
		const struct sender *other = &host->clock.senders[i];

		if (!other->early && other->first_byte.count >= PEER_SAMPLES_MIN &&
		    llabs(lags_floor_us(&other->first_byte)) < SECOND_US &&
		    lags_floor_us(&suspect->first_byte) < -3 * SECOND_US)
			return true;
	}
	return false;
}

static bool by_senders(const struct fleet *fleet, const struct host *host,
		       struct clock_opinion *opinion)
{
	const struct sender *worst = host->clock.senders;

	if (!prevalence_judge(host, SYMPTOM_EARLY).tallies)
		return false;
	for (size_t i = 1; i < host->clock.sender_count; i++)
		if (host->clock.senders[i].early > worst->early)
			worst = &host->clock.senders[i];

	int64_t lag_us = worst->early > FLOOR_LAGS ? lags_floor_us(&worst->first_byte)
						   : worst->first_byte.least_us[0];

	if (sender_is_wrong(fleet, host, worst)) {
		wording_add(
			opinion->doubt,
			"The times from %s are about %s ahead of the clock of %s, which other evidence shows to be right. Lags from that sender are short by as much.",
			sender_name(worst), TEXT_DURATION(-lag_us), host->name);
		return false;
	}
	opinion->offset_us = lag_us;
	opinion->source = "senders";
	opinion->confidence = CONFIDENCE_MEDIUM;
	opinion->callbacks = host_seen(host, SYMPTOM_EARLY)->count;
	wording_add_for(opinion->evidence, opinion->callbacks,
			"The clock of %s is at least %s behind that of %s%s: %" PRId64
			" of %s arrived before {it was|they were} sent.",
			host->name, TEXT_DURATION(-lag_us), sender_name(worst),
			worst->fractions ? "" : ", give or take a second of rounding",
			opinion->callbacks, TEXT_COUNT(host_whole(host)->events, "callback"));
	return true;
}

static bool by_step(const struct fleet *fleet, const struct host *host,
		    struct clock_opinion *opinion)
{
	if (lags_size_us(host->clock.largest_step_us) <= fleet->max_offset.us)
		return false;
	opinion->offset_us = host->clock.largest_step_us;
	opinion->source = "step";
	opinion->confidence = CONFIDENCE_MEDIUM;
	opinion->callbacks = 0;
	wording_add(opinion->evidence,
		    "The clock of %s was wrong either before or after it was set.", host->name);
	return true;
}

void clocks_judge_offset(const struct fleet *fleet, const struct host *host,
			 struct clock_opinion *opinion)
{
	static bool (*const methods[])(const struct fleet *, const struct host *,
				       struct clock_opinion *) = {by_ntp, by_peers, by_senders,
								  by_peers_lately, by_step};
	const struct clock_evidence *clock = &host->clock;

	*opinion = (struct clock_opinion){.offset_us = NUMBER_NULL,
					  .callbacks = host_all(host)->count};
	for (size_t i = 0; i < ARRAY_SIZE(methods) && opinion->cause == CAUSE_HEALTHY; i++)
		if (methods[i](fleet, host, opinion))
			opinion->cause = lags_whole_hours(opinion->offset_us) ? CAUSE_ZONE_MISMATCH
									      : CAUSE_CLOCK_DRIFT;
	if (clock->steps)
		wording_add(opinion->cause == CAUSE_HEALTHY ? opinion->doubt : opinion->evidence,
			    "A step moved the clock of %s %s by %s (%" PRId64 " in all).",
			    host->name, clock->largest_step_us < 0 ? "back" : "forward",
			    TEXT_DURATION(lags_size_us(clock->largest_step_us)), clock->steps);
	if (opinion->cause != CAUSE_HEALTHY && clock->latest.state == CLOCK_STATE_STALE)
		wording_add(opinion->evidence, "No NTP daemon has updated it for over an hour.");
	else if (opinion->cause != CAUSE_HEALTHY && clock->latest.synced == TRUTH_FALSE)
		wording_add(opinion->evidence, "The kernel calls it unsynchronised.");
}

void clocks_judge_zone(const struct host *host, struct clock_opinion *opinion)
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
			"On %s, %" PRId64
			" of %s from %s arrived %s %s a time written in %s, to within 2 minutes.",
			host->name, sender->zoned, TEXT_COUNT(sender->callbacks, "callback"),
			sender_name(sender), TEXT_COUNT(llabs(sender->zone_hours), "hour"),
			sender->zone_hours < 0 ? "before" : "after",
			TEXT_AGREE(sender->zoned, "{it|them}"));
		if (sender->zone_assumed)
			opinion->next =
				"Give `trace --zone` the zone that the sender writes its times in, and check that the app reads them in it too. If one host alone is off, its clock was set to local time.";
		if (sender->zone_hours < 0)
			continue;
		wording_add_once(opinion->evidence,
				 "A delay of just that length would look the same.");
		opinion->confidence = MIN(opinion->confidence, CONFIDENCE_MEDIUM);
	}
}

void clocks_describe(const struct fleet *fleet, const struct host *host, struct host_clock *clock)
{
	const struct clock_evidence *evidence = &host->clock;
	struct clock_opinion offset, zone;
	struct record none;

	record_init(&none, RECORD_CLOCK);
	clocks_judge_offset(fleet, host, &offset);
	clocks_judge_zone(host, &zone);
	*clock = (struct host_clock){
		.callbacks = host_all(host)->count,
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
