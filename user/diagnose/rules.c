/* When a symptom is common enough to be a finding, and which cause it then proves. */
#include <math.h>
#include <sys/param.h>

#include "diagnose/state.h"

#define BURST_COUNT_MIN 3
#define CONNECTIONS_MIN 3
#define STRAY_ADDRESSES_MIN 10
/* The chance of calling a steady background a burst, over all the windows of a period. */
#define FALSE_BURST_CHANCE 1e-4
#define PEER_CALLBACKS_MIN 3
#define STANDS_OUT_RATIO 3

/* The Chernoff bound on seeing this many in a window, at the rate of the rest of the period. */
static bool is_burst(const struct burst *burst, const struct tally *tally, int64_t population,
		     double windows)
{
	double count = (double)burst->count, size = (double)burst->population;
	double share = count / size;
	double usual = (MAX((double)tally->count - count, 0) + 0.5) /
		       (MAX((double)population - size, 0) + 1);

	if (share <= usual)
		return false;

	double surprise = count * log(share / usual);

	if (share < 1)
		surprise += (size - count) * log((1 - share) / (1 - usual));
	return surprise >= log(windows / FALSE_BURST_CHANCE);
}

bool rules_are_scanners(const struct host *host, enum symptom symptom)
{
	if (symptom != SYMPTOM_TLS_FAILED && symptom != SYMPTOM_DROPPED)
		return false;

	const struct tally *tally = &host->tallies[symptom];
	const struct strays *strays = &host->strays[symptom == SYMPTOM_DROPPED];
	double insistent = (double)(tally->count - strays->connections);

	/* If callbacks stopped when the failures began, as when a certificate expires, look there.
	 */
	return host->all.count && host->all.last_at > tally->first_at &&
	       strays->addresses >= STRAY_ADDRESSES_MIN &&
	       insistent < MAX(CONNECTIONS_MIN, FINDING_SHARE * (double)host->all.count);
}

struct judgement rules_judge(const struct diagnosis *diagnosis, const struct host *host,
			     enum symptom symptom)
{
	const struct tally *tally = &host->tallies[symptom];
	const struct limit *limit = &diagnosis->limits[symptom];
	int64_t population = host_population(host, symptom);
	struct judgement judgement = {0};

	if (!tally->count || rules_are_scanners(host, symptom))
		return judgement;
	if (symptom_rules[symptom].population == POPULATION_CONNECTIONS &&
	    tally->count < CONNECTIONS_MIN && host->all.count)
		return judgement;
	/* One callback alone is a finding only in a handful, or when it is far past the limit. */
	if (tally->count == 1) {
		judgement.found = population <= 4 || (limit->share * (double)population < 1 &&
						      tally->max_us / 4 >= limit->limit_us);
		return judgement;
	}
	if ((double)tally->count >= limit->share * (double)population - 1e-9) {
		judgement.found = true;
		return judgement;
	}

	double windows =
		(double)(host->all.last_at - host->all.first_at) / (WINDOW_BUCKETS * BUCKET_US);
	struct burst burst = history_worst(&host->history, symptom);

	if (windows >= 2 && burst.count >= BURST_COUNT_MIN &&
	    is_burst(&burst, tally, population, windows))
		judgement = (struct judgement){true, burst};
	return judgement;
}

/* A slow handler is a finding even where no one kind of slowness is common enough. */
static void choose_handler_kind(const struct host *host, enum cause causes[SYMPTOM_COUNT])
{
	int largest = SYMPTOM_CPU;

	for (int kind = SYMPTOM_CPU; kind <= SYMPTOM_UNSPLIT; kind++)
		if (host->tallies[kind].sum_us > host->tallies[largest].sum_us)
			largest = kind;
	causes[largest] = symptom_rules[largest].cause;
}

/* A resent SYN shows as a slow `tcp` or `connect`; the drop that was seen says whose fault it is.
 */
static void explain_resent_syns(const struct host *host, enum cause causes[SYMPTOM_COUNT])
{
	bool overflowed = host->tallies[SYMPTOM_OVERFLOW].count;
	bool app_queued = causes[SEGMENT_APP_BACKLOG] || causes[SEGMENT_CONNECT];
	enum cause overflow =
		causes[SEGMENT_EDGE_BACKLOG] && !app_queued ? CAUSE_EDGE_STALLED : CAUSE_APP_QUEUE;

	if (causes[SYMPTOM_OVERFLOW])
		causes[SYMPTOM_OVERFLOW] = overflow;
	if (causes[SEGMENT_CONNECT] && (overflowed || causes[SEGMENT_APP_BACKLOG]))
		causes[SEGMENT_CONNECT] = CAUSE_APP_QUEUE;
	if (causes[SEGMENT_TCP] && overflowed)
		causes[SEGMENT_TCP] = overflow;
	else if (causes[SEGMENT_TCP] && host->tallies[SYMPTOM_DROPPED].count)
		causes[SEGMENT_TCP] = CAUSE_FIREWALL_DROP;
}

/* The provider is blamed only for lateness that nothing on our side accounts for. */
static void explain_lateness(const struct diagnosis *diagnosis, const struct host *host,
			     const struct clock_opinion *clock, enum cause causes[SYMPTOM_COUNT])
{
	const struct tally *arrived = &host->tallies[SYMPTOM_ARRIVED_LATE];
	struct clock_opinion zone;

	clock_judge_zone(host, &zone);
	for (int i = SYMPTOM_SENT_LATE; i <= SYMPTOM_ARRIVED_LATE; i++) {
		const struct tally *tally = &host->tallies[i];
		int64_t explained = tally->excused + (zone.cause ? tally->zoned : 0);

		if (explained && (double)(tally->count - explained) <
					 MAX(FINDING_SHARE * (double)host->events, 2))
			causes[i] = CAUSE_HEALTHY;
	}
	if (causes[SYMPTOM_ARRIVED_LATE] && clock->cause && clock->offset_us > 0 &&
	    arrived->sum_us / (double)arrived->count - (double)clock->offset_us <
		    (double)diagnosis->limits[SYMPTOM_ARRIVED_LATE].limit_us)
		causes[SYMPTOM_ARRIVED_LATE] = CAUSE_HEALTHY;
	/* An attempt that never got a connection has no event id to be linked by. */
	for (int late = SYMPTOM_ATTEMPT_LATE; late <= SYMPTOM_ARRIVED_LATE; late++)
		for (int failure = SYMPTOM_TLS_FAILED; failure <= SYMPTOM_OVERFLOW; failure++)
			if (causes[late] == CAUSE_PROVIDER_LATE && causes[failure] &&
			    host->tallies[failure].count * 2 >= host->tallies[late].count)
				causes[late] = causes[failure];
}

void rules_apply(const struct diagnosis *diagnosis, const struct host *host,
		 const struct clock_opinion *clock, enum cause causes[SYMPTOM_COUNT])
{
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		causes[i] = rules_judge(diagnosis, host, i).found ? symptom_rules[i].cause
								  : CAUSE_HEALTHY;
	if (rules_judge(diagnosis, host, (enum symptom)SEGMENT_HANDLER).found)
		choose_handler_kind(host, causes);
	explain_resent_syns(host, causes);
	explain_lateness(diagnosis, host, clock, causes);
}

/* In a burst, the share that it touched; otherwise its time per callback. */
static double badness(const struct host *host, enum symptom symptom, const struct burst *burst,
		      int64_t *callbacks)
{
	if (burst->count) {
		struct burst window = history_window(&host->history, symptom, burst->from_at);

		*callbacks = window.population;
		return (double)window.count / (double)MAX(window.population, 1);
	}
	*callbacks = host->all.count;
	return host->tallies[symptom].sum_us / (double)MAX(host->all.count, 1);
}

bool rules_stands_out(const struct diagnosis *diagnosis, const struct host *host,
		      enum symptom symptom)
{
	if (symptom >= SYMPTOM_CPU && symptom <= SYMPTOM_UNSPLIT)
		symptom = (enum symptom)SEGMENT_HANDLER;

	struct judgement judgement = rules_judge(diagnosis, host, symptom);
	const struct tally *tally = &host->tallies[symptom];
	int64_t callbacks, better = 0, alike = 0;
	double own = badness(host, symptom, &judgement.burst, &callbacks);
	double share =
		judgement.burst.count ? own : (double)tally->count / (double)MAX(callbacks, 1);
	/* A peer that is just under the limit has no symptom, and yet is no better off. */
	double typical_us = tally->sum_us / (double)MAX(tally->count, 1);

	for (size_t i = 0; i < diagnosis->host_count; i++) {
		const struct host *peer = diagnosis->hosts[i];
		double theirs = badness(peer, symptom, &judgement.burst, &callbacks);

		/* With too few callbacks, a peer could have the fault and not show it. */
		if (peer == host || callbacks < PEER_CALLBACKS_MIN || (double)callbacks * share < 2)
			continue;
		if (theirs * STANDS_OUT_RATIO <= own &&
		    peer->all.sum_us / (double)peer->all.count * 1.5 < typical_us)
			better++;
		else
			alike++;
	}
	return better > alike;
}

double rules_weight_us(const struct diagnosis *diagnosis, const struct tally *tally,
		       enum symptom symptom)
{
	const struct symptom_rule *rule = &symptom_rules[symptom];

	if (rule->limit_us)
		return tally->sum_us -
		       (double)tally->count * (double)diagnosis->limits[symptom].usual_us;
	return MAX(tally->sum_us +
			   (double)MAX(tally->count - tally->retries, 0) * (double)rule->cost_us,
		   (double)tally->count * (double)rule->cost_us);
}
