#include "diagnose/blame.h"

#include <sys/param.h>

#include "base/array.h"
#include "diagnose/clocks.h"

/* How far from an upstream's other failures its closing connections may be part of them. */
#define OUTAGE_SLACK_US (5 * SECOND_US)

/* A slow handler is a finding even where no one kind of slowness is common enough. */
static void choose_handler_kind(const struct host *host, struct blame *blame)
{
	const struct prevalence *handler = &blame->where[SEGMENT_HANDLER];
	int largest = SYMPTOM_NONE;
	double largest_us = 0;

	for (int kind = 0; handler->tallies && kind < SYMPTOM_COUNT; kind++) {
		struct sample sample = {0};

		if (catalogue_is_handler_kind(kind))
			host_sample(host, handler->tallies, kind, &sample);
		if (sample.seen.sum_us > largest_us) {
			largest = kind;
			largest_us = sample.seen.sum_us;
		}
	}
	if (largest == SYMPTOM_NONE || blame->causes[largest])
		return;
	blame->causes[largest] = catalogue_symptoms[largest].cause;
	blame->where[largest] = *handler;
}

static int64_t count_of(const struct host *host, const enum cause causes[SYMPTOM_COUNT],
			int symptom)
{
	return causes[symptom] ? host_seen(host, symptom)->count : 0;
}

/*
 * A call that is not a callback's own falls within it now and then, by chance. A service that is
 * the cause is found in most of the handlers that nothing else explains, and then the few in which
 * it could not be told are taken for the same fault.
 */
static void weigh_inferred_calls(const struct host *host, struct blame *blame)
{
	static const int vague[] = {SYMPTOM_UNSPLIT, SYMPTOM_BLOCKED};
	enum cause *causes = blame->causes;

	for (size_t i = 0; i < ARRAY_SIZE(vague); i++) {
		uint32_t tallies = blame->where[vague[i]].tallies;
		struct sample inferred = {0}, unexplained = {0};

		if (!causes[SYMPTOM_INFERRED] || !causes[vague[i]])
			continue;
		host_sample(host, tallies, SYMPTOM_INFERRED, &inferred);
		host_sample(host, tallies, vague[i], &unexplained);
		if (inferred.seen.count >= 2 * unexplained.seen.count)
			causes[vague[i]] = CAUSE_HANDLER_DOWNSTREAM;
		else if (inferred.seen.count < unexplained.seen.count)
			blame->where[SYMPTOM_INFERRED].tallies &= ~tallies;
		if (!blame->where[SYMPTOM_INFERRED].tallies)
			causes[SYMPTOM_INFERRED] = CAUSE_HEALTHY;
	}
}

/* The stall that would fill the app's accept queue, or SYMPTOM_NONE. */
static enum symptom find_stall(const enum cause causes[SYMPTOM_COUNT])
{
	if (causes[SYMPTOM_PAUSED])
		return SYMPTOM_PAUSED;
	return causes[SYMPTOM_THROTTLED] ? SYMPTOM_THROTTLED : SYMPTOM_NONE;
}

/* An app that has stood still has a queue to work off, and its accept queue may have overflowed. */
static void explain_queue_by_stall(const struct host *host, enum cause causes[SYMPTOM_COUNT])
{
	static const int queues[] = {SEGMENT_APP_BACKLOG, SEGMENT_APP_WAIT};
	static const int overflows[] = {SYMPTOM_OVERFLOW, SEGMENT_CONNECT, SEGMENT_TCP};
	enum symptom stall = find_stall(causes);
	bool is_queued = false;

	if (stall == SYMPTOM_NONE)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++) {
		int64_t count = count_of(host, causes, queues[i]);

		if (count && count <= count_of(host, causes, stall) &&
		    host_seen(host, queues[i])->signs[SIGN_HELD] * 2 < count)
			causes[queues[i]] = causes[stall];
		is_queued |= causes[queues[i]] == CAUSE_APP_QUEUE;
	}
	for (size_t i = 0; !is_queued && i < ARRAY_SIZE(overflows); i++)
		if (causes[overflows[i]] == CAUSE_APP_QUEUE)
			causes[overflows[i]] = causes[stall];
}

/* A resent SYN shows as a slow `tcp` or `connect`, so that time goes to whatever dropped SYNs. */
static void explain_resent_syns(const struct host *host, enum cause causes[SYMPTOM_COUNT])
{
	const struct occurrences *tcp = host_seen(host, (enum symptom)SEGMENT_TCP);
	bool overflowed = host_seen(host, SYMPTOM_OVERFLOW)->count;
	bool has_backlog = causes[SEGMENT_APP_BACKLOG] || find_stall(causes) != SYMPTOM_NONE;
	bool app_queued = has_backlog || causes[SEGMENT_CONNECT];
	enum cause overflow =
		causes[SEGMENT_EDGE_BACKLOG] && !app_queued ? CAUSE_EDGE_STALLED : CAUSE_APP_QUEUE;

	if (causes[SYMPTOM_OVERFLOW])
		causes[SYMPTOM_OVERFLOW] = overflow;
	if (causes[SEGMENT_CONNECT] && (overflowed || has_backlog))
		causes[SEGMENT_CONNECT] = CAUSE_APP_QUEUE;
	if (!causes[SEGMENT_TCP])
		return;
	if (overflowed)
		causes[SEGMENT_TCP] = overflow;
	else if (host_seen(host, SYMPTOM_DROPPED)->count * 2 >= tcp->count &&
		 !prevalence_are_strangers(host, SYMPTOM_DROPPED))
		causes[SEGMENT_TCP] = CAUSE_FIREWALL_DROP;
	else if (tcp->signs[SIGN_RESENT_SYN] * 2 > tcp->count || causes[SYMPTOM_GAP] ||
		 causes[SYMPTOM_RESENT])
		causes[SEGMENT_TCP] = CAUSE_NETWORK_LOSS;
}

/* Not every lost packet leaves a trace here, so waits beside more that did are the same fault. */
static void explain_network_waits(const struct host *host, enum cause causes[SYMPTOM_COUNT])
{
	static const int waits[] = {SEGMENT_TLS, SEGMENT_SENDER, SEGMENT_UPLOAD, SEGMENT_DOWNLOAD};
	int64_t lossy = 0;

	for (int i = 0; i < SYMPTOM_COUNT; i++)
		if (causes[i] == CAUSE_NETWORK_LOSS)
			lossy += host_seen(host, i)->count;
	for (size_t i = 0; lossy && i < ARRAY_SIZE(waits); i++)
		if (causes[waits[i]] && lossy * 2 >= host_seen(host, waits[i])->count)
			causes[waits[i]] = CAUSE_NETWORK_LOSS;
}

static void explain_reuse(const struct host *host, enum cause causes[SYMPTOM_COUNT])
{
	const struct occurrences *stale = host_seen(host, SYMPTOM_STALE_CONNECTION);
	const struct occurrences *failed = host_seen(host, SYMPTOM_BAD_GATEWAY);

	/* An upstream that goes down closes its idle connections too. */
	if (causes[SYMPTOM_STALE_CONNECTION] &&
	    (failed->signs[SIGN_REFUSED] + failed->signs[SIGN_CLOSED]) * 2 >= stale->count &&
	    failed->first_at - OUTAGE_SLACK_US <= stale->first_at &&
	    stale->last_at - OUTAGE_SLACK_US <= failed->last_at)
		causes[SYMPTOM_STALE_CONNECTION] =
			causes[SYMPTOM_BAD_GATEWAY] ? CAUSE_UPSTREAM_FAILING : CAUSE_HEALTHY;
	/* Workers that took no new connection either were not free, however idle they looked. */
	if (causes[SYMPTOM_PINNED] && causes[SEGMENT_APP_BACKLOG] &&
	    host_seen(host, (enum symptom)SEGMENT_APP_BACKLOG)->count * 4 >=
		    host_seen(host, SYMPTOM_PINNED)->count)
		causes[SYMPTOM_PINNED] = CAUSE_APP_QUEUE;
}

static double mean_us(const struct occurrences *seen)
{
	return seen->sum_us / (double)MAX(seen->count, 1);
}

/* Clears the channels on which retries, a zone, this clock or a balancer account for the lateness.
 */
static void clear_explained(const struct host *host, enum symptom late, bool has_zone,
			    double fast_us, struct blame *blame)
{
	for (size_t i = 0; i < host->channels.count; i++) {
		const struct tally *tally = host->tallies[i];
		const struct occurrences *seen = tally_seen(tally, late);
		const struct occurrences *balanced = tally_seen(tally, SYMPTOM_BALANCER);
		int64_t explained = seen->excused + (has_zone ? seen->zoned : 0);
		double ours_us =
			late == SYMPTOM_ARRIVED_LATE || late == SYMPTOM_BALANCER ? fast_us : 0;

		if (late == SYMPTOM_ARRIVED_LATE && balanced->count >= seen->count)
			ours_us = MAX(ours_us, mean_us(balanced));
		if ((explained && (double)(seen->count - explained) <
					  MAX(FINDING_SHARE * (double)tally->events, 2)) ||
		    (ours_us > 0 &&
		     mean_us(seen) - ours_us < (double)tally->limits->of[late].limit_us))
			blame->where[late].tallies &= ~(UINT32_C(1) << i);
	}
	if (!blame->where[late].tallies)
		blame->causes[late] = CAUSE_HEALTHY;
}

/* Whether connections that failed before a window, and no longer do, account for its lateness. */
static bool follows_failures(const struct host *host, enum symptom late, enum symptom failure)
{
	if (!host->of_trace)
		return false;

	const struct occurrences *failed = host_seen(host->of_trace, failure);
	const struct occurrences *seen = host_seen(host, late);

	return failed->count * 2 >= seen->count &&
	       failed->last_at >= seen->first_at - seen->max_us &&
	       !prevalence_are_strangers(host->of_trace, failure);
}

/* Somebody else is blamed only for lateness that nothing on our side accounts for. */
static void explain_lateness(const struct fleet *fleet, const struct host *host,
			     struct blame *blame)
{
	enum cause *causes = blame->causes;
	struct clock_opinion clock, zone;

	clocks_judge_offset(fleet, host, &clock);
	clocks_judge_zone(host, &zone);
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		if (causes[i] == CAUSE_PROVIDER_LATE || causes[i] == CAUSE_BALANCER_SLOW)
			clear_explained(host, i, zone.cause,
					clock.cause && clock.offset_us > 0 ? (double)clock.offset_us
									   : 0,
					blame);
	/* A failed connection has no event id to link its retry by, so the counts decide. */
	for (int late = 0; late < SYMPTOM_COUNT; late++)
		for (int failure = 0; failure < SYMPTOM_COUNT; failure++) {
			if (causes[late] != CAUSE_PROVIDER_LATE ||
			    !catalogue_symptoms[late].retry_explains ||
			    !catalogue_symptoms[failure].connection)
				continue;
			if ((causes[failure] &&
			     host_seen(host, failure)->count * 2 >= host_seen(host, late)->count) ||
			    follows_failures(host, late, failure))
				causes[late] = causes[failure];
		}
}

/* Where failed connections say why no callback came, the requests that did come are the site's. */
static void set_site_aside(const struct host *host, struct blame *blame)
{
	bool is_shut_out = false;

	for (int i = 0; i < SYMPTOM_COUNT; i++)
		is_shut_out |= blame->causes[i] && catalogue_symptoms[i].strangers_cause;
	for (int i = 0; is_shut_out && host_is_only_a_site(host) && i < SYMPTOM_COUNT; i++) {
		if (!blame->causes[i] || catalogue_symptoms[i].connection ||
		    blame->causes[i] == CAUSE_NETWORK_LOSS)
			continue;
		blame->causes[i] = CAUSE_HEALTHY;
		set_add(&blame->of_site, i);
	}
}

void blame_assign(const struct fleet *fleet, const struct host *host, struct blame *blame)
{
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		blame->where[i] = prevalence_judge(host, i);
	blame_explain(fleet, host, blame);
}

void blame_explain(const struct fleet *fleet, const struct host *host, struct blame *blame)
{
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		blame->causes[i] =
			blame->where[i].tallies ? catalogue_symptoms[i].cause : CAUSE_HEALTHY;
	choose_handler_kind(host, blame);
	weigh_inferred_calls(host, blame);
	explain_resent_syns(host, blame->causes);
	explain_queue_by_stall(host, blame->causes);
	explain_network_waits(host, blame->causes);
	explain_reuse(host, blame->causes);
	explain_lateness(fleet, host, blame);
	if (fleet->scope == SCOPE_UNRECOGNISED)
		set_site_aside(host, blame);
}
