#include "diagnose/prevalence.h"

#include <math.h>
#include <sys/param.h>

#define BURST_COUNT_MIN 3
#define CONNECTIONS_MIN 3
#define STRAY_ADDRESSES_MIN 10
/* The chance of calling a steady background a burst, over all the windows of a period. */
#define FALSE_BURST_CHANCE 1e-4
#define PEER_CALLBACKS_MIN 3
#define STANDS_OUT_RATIO 3

/* Whether chance, at the rate of the rest of the period, cannot explain it (a Chernoff bound). */
static bool is_burst(const struct burst *burst, const struct occurrences *seen, int64_t population,
		     double windows)
{
	double count = (double)burst->count, size = (double)burst->population;
	double share = count / size;
	double usual = (MAX((double)seen->count - count, 0) + 0.5) /
		       (MAX((double)population - size, 0) + 1);

	if (share <= usual)
		return false;

	double surprise = count * log(share / usual);

	if (share < 1)
		surprise += (size - count) * log((1 - share) / (1 - usual));
	return surprise >= log(windows / FALSE_BURST_CHANCE);
}

bool prevalence_are_scanners(const struct host *host, enum symptom symptom)
{
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];

	if (!rule->scanners_cause)
		return false;

	const struct occurrences *seen = &host->symptoms[symptom];
	const struct strays *strays = &host->strays[rule->connection];
	double insistent = (double)(seen->count - strays->connections);

	/* Scanners do not stop callbacks from coming, as an expired certificate does. */
	return host->all.count && host->all.last_at > seen->first_at &&
	       strays->addresses >= STRAY_ADDRESSES_MIN &&
	       insistent < MAX(CONNECTIONS_MIN, FINDING_SHARE * (double)host->all.count);
}

struct prevalence prevalence_judge(const struct fleet *fleet, const struct host *host,
				   enum symptom symptom)
{
	const struct occurrences *seen = &host->symptoms[symptom];
	const struct limit *limit = &fleet->limits[symptom];
	int64_t population = host_population(host, symptom);
	struct prevalence prevalence = {0};

	if (!seen->count || prevalence_are_scanners(host, symptom))
		return prevalence;
	if (catalogue_symptoms[symptom].population == POPULATION_CONNECTIONS &&
	    seen->count < CONNECTIONS_MIN && host->all.count)
		return prevalence;
	/* One callback alone is a finding only in a handful, or when it is far past the limit. */
	if (seen->count == 1) {
		prevalence.found = population <= 4 || (limit->share * (double)population < 1 &&
						       seen->max_us / 4 >= limit->limit_us);
		return prevalence;
	}
	if ((double)seen->count >= limit->share * (double)population - 1e-9) {
		prevalence.found = true;
		return prevalence;
	}

	double windows = (double)(host->all.last_at - host->all.first_at) /
			 (HISTORY_WINDOW_BUCKETS * HISTORY_BUCKET_US);
	struct burst burst = history_worst(&host->history, symptom);

	if (windows >= 2 && burst.count >= BURST_COUNT_MIN &&
	    is_burst(&burst, seen, population, windows))
		prevalence = (struct prevalence){true, burst};
	return prevalence;
}

/* What hosts are compared by: the share of a burst with the symptom, else its time a callback. */
static double badness(const struct host *host, enum symptom symptom, const struct burst *burst,
		      int64_t *callbacks)
{
	if (burst->count) {
		struct burst window = history_window(&host->history, symptom, burst->from_at);

		*callbacks = window.population;
		return (double)window.count / (double)MAX(window.population, 1);
	}
	*callbacks = host->all.count;
	return host->symptoms[symptom].sum_us / (double)MAX(host->all.count, 1);
}

bool prevalence_stands_out(const struct fleet *fleet, const struct host *host, enum symptom symptom)
{
	if (catalogue_is_handler_kind(symptom))
		symptom = (enum symptom)SEGMENT_HANDLER;

	struct prevalence prevalence = prevalence_judge(fleet, host, symptom);
	const struct occurrences *seen = &host->symptoms[symptom];
	int64_t callbacks, better = 0, alike = 0;
	double own = badness(host, symptom, &prevalence.burst, &callbacks);
	double share =
		prevalence.burst.count ? own : (double)seen->count / (double)MAX(callbacks, 1);
	/* A peer that is just under the limit has no symptom, and yet is no better off. */
	double typical_us = seen->sum_us / (double)MAX(seen->count, 1);

	for (size_t i = 0; i < fleet->host_count; i++) {
		const struct host *peer = fleet->hosts[i];
		double theirs = badness(peer, symptom, &prevalence.burst, &callbacks);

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

double prevalence_weight_us(const struct fleet *fleet, const struct occurrences *seen,
			    enum symptom symptom)
{
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];

	if (rule->limit_us)
		return seen->sum_us - (double)seen->count * (double)fleet->limits[symptom].usual_us;
	return MAX(seen->sum_us +
			   (double)MAX(seen->count - seen->retries, 0) * (double)rule->cost_us,
		   (double)seen->count * (double)rule->cost_us);
}
