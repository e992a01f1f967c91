#include "diagnose/prevalence.h"

#include <math.h>
#include <sys/param.h>

#define BURST_COUNT_MIN 3
#define CONNECTIONS_MIN 3
#define STRAY_ADDRESSES_MIN 10
/* The chance of calling a steady background a burst, over all the windows of a period. */
#define FALSE_BURST_CHANCE 1e-4
/* Of all the port's requests. Scanners that keep trying stay under it on a busy shop. */
#define SUSPECT_SHARE 0.002
#define CHANNEL_COUNT_MIN 3
/* So that a few forged times cannot outweigh all that was measured. */
#define HEARSAY_MAX_US (10 * MINUTE_US)
/* Only ranks a failure where no retry was seen, and the provider's schedule is unknown too. */
#define UNKNOWN_RETRY_US (15 * SECOND_US)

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

/* Whether the symptom is common in the tally, over its whole period or in a burst. */
static bool is_common(const struct tally *tally, enum symptom symptom, int64_t population,
		      struct burst *burst)
{
	const struct occurrences *seen = tally_seen(tally, symptom);
	const struct limit *limit = &tally->limits->of[symptom];

	/* One callback alone is a finding only in a handful, or when it is far past the limit. */
	if (seen->count <= 1)
		return seen->count && (population <= 4 || (FINDING_SHARE * (double)population < 1 &&
							   limit->share * (double)population < 1 &&
							   seen->max_us / 4 >= limit->limit_us));
	if ((double)seen->count >= limit->share * (double)population - 1e-9 ||
	    seen->endings.hung >= ENDINGS_HUNG_MIN)
		return true;

	double windows = (double)(tally->all.last_at - tally->all.first_at) /
			 (HISTORY_WINDOW_BUCKETS * HISTORY_BUCKET_US);

	if (windows < 2)
		return false;

	struct burst worst = history_worst(&tally->history, symptom);

	if (worst.count < BURST_COUNT_MIN || !is_burst(&worst, seen, population, windows))
		return false;
	if (worst.count > burst->count)
		*burst = worst;
	return true;
}

static double requests_of(const struct host *host)
{
	return (double)(host_all(host)->count + host_others(host));
}

/* Whether who had these failed connections, or how they failed, points to a provider. */
static bool are_a_providers(const struct host *host, enum symptom symptom,
			    const struct address_counts *by)
{
	const struct occurrences *seen = host_seen(host, symptom);
	double share = host_whole(host)->limits->of[symptom].share;
	bool callbacks_went_on = host->recognised && host_all(host)->last_at > seen->first_at;
	int64_t suspects = callbacks_went_on ? 0 : by->shut_out;

	if (by->of_providers >= CONNECTIONS_MIN &&
	    (double)by->of_providers >= share * (double)(host->recognised + by->of_providers))
		return true;
	/* A browser that drops a connection sends no alert. */
	if (symptom == SYMPTOM_TLS_FAILED)
		suspects = MAX(suspects, MIN(host->alerts, seen->count - by->stray));
	/* Scanners do not check certificates, and a provider's many addresses may each try once. */
	if (!callbacks_went_on)
		suspects = MAX(suspects, seen->signs[SIGN_UNTRUSTED] + seen->signs[SIGN_EXPIRED] +
						 seen->signs[SIGN_HIDDEN_ALERT]);
	return suspects >= CONNECTIONS_MIN &&
	       (double)suspects >= share * (double)(host->recognised + suspects) &&
	       (double)suspects >= SUSPECT_SHARE * requests_of(host);
}

bool prevalence_are_strangers(const struct host *host, enum symptom symptom)
{
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];
	const struct occurrences *seen = host_seen(host, symptom);

	if (!rule->strangers_cause || !seen->count)
		return false;

	struct address_counts by = addresses_count(&host->addresses, rule->connection);

	if (are_a_providers(host, symptom, &by))
		return false;
	if (rule->browsers_cause)
		return requests_of(host) > 0;
	/* Scanners do not stop requests from coming, as an expired certificate does. */
	return MAX(host_all(host)->last_at, host->latest_other_at) > seen->first_at &&
	       by.stray_addresses >= STRAY_ADDRESSES_MIN &&
	       (double)(seen->count - by.stray) <
		       MAX(CONNECTIONS_MIN, FINDING_SHARE * requests_of(host));
}

/* Anybody may have made a connection that bore no request, so it is set against every request. */
static bool connections_are_common(const struct host *host, enum symptom symptom,
				   struct burst *burst)
{
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];
	int64_t count = host_seen(host, symptom)->count;
	int64_t population = tally_population(host_whole(host), symptom) + host_others(host);

	if ((count < CONNECTIONS_MIN && population > count) ||
	    prevalence_are_strangers(host, symptom))
		return false;
	if (rule->strangers_cause) {
		struct address_counts by = addresses_count(&host->addresses, rule->connection);

		if (are_a_providers(host, symptom, &by))
			return true;
	}
	/* The history has no count of other requests, so among many it cannot tell a burst. */
	if (!is_common(host_whole(host), symptom, population, burst) ||
	    (burst->count && rule->strangers_cause && host_others(host) > host_all(host)->count)) {
		*burst = (struct burst){0};
		return false;
	}
	return true;
}

/* Each channel is another chance for noise, so it needs more than a whole host does. */
static bool is_more_than_noise(int64_t count, int64_t population)
{
	return count >= CHANNEL_COUNT_MIN || (count > 1 && count * 2 >= population);
}

static bool is_common_on_channel(const struct host *host, size_t channel, enum symptom symptom,
				 struct burst *burst)
{
	const struct tally *tally = host->tallies[channel];
	int64_t count = tally_seen(tally, symptom)->count;
	int64_t population = tally_population(tally, symptom);

	return host->channels.list[channel].kind != CHANNEL_UNREAD &&
	       is_more_than_noise(count, population) &&
	       is_common(tally, symptom, population, burst);
}

static struct prevalence judge_period(const struct host *host, enum symptom symptom)
{
	const struct tally *whole = host_whole(host);
	struct prevalence prevalence = {0};
	struct burst burst = {0};
	bool is_steady = false;

	if (!tally_seen(whole, symptom)->count)
		return prevalence;
	if (catalogue_symptoms[symptom].connection) {
		if (connections_are_common(host, symptom, &prevalence.burst))
			prevalence.tallies = HOST_WHOLE;
		return prevalence;
	}
	for (size_t i = 0; i < host->channels.count; i++) {
		struct burst own = {0};

		if (!is_common_on_channel(host, i, symptom, &own))
			continue;
		prevalence.tallies |= UINT32_C(1) << i;
		is_steady |= !own.count;
		burst = own.count > burst.count ? own : burst;
	}
	prevalence.burst = is_steady ? (struct burst){0} : burst;
	burst = (struct burst){0};
	if (!is_common(whole, symptom, tally_population(whole, symptom), &burst))
		return prevalence;
	if (!is_steady)
		prevalence.burst = burst;
	for (size_t i = 0; i < host->channels.count; i++)
		if (tally_seen(host->tallies[i], symptom)->count)
			prevalence.tallies |= UINT32_C(1) << i;
	return prevalence;
}

/*
 * Each window of a running trace is another chance for noise too. So its symptom must be common in
 * the whole trace, or be a burst against the rest of it.
 */
static bool stands_out(const struct host *host, uint32_t tallies, enum symptom symptom)
{
	const struct host *trace = host->of_trace;
	struct prevalence in_trace = judge_period(trace, symptom);
	bool is_steady = in_trace.tallies && !in_trace.burst.count;
	struct sample now = {0}, ever = {0};

	host_sample(host, tallies, symptom, &now);
	if (catalogue_symptoms[symptom].connection && now.seen.count < CONNECTIONS_MIN)
		return false;
	if (!is_more_than_noise(now.seen.count, now.population))
		return is_steady && now.population * FINDING_SHARE < 1 &&
		       now.seen.max_us / 4 >= host_whole(host)->limits->of[symptom].limit_us;
	host_sample(trace, host_same_channels(trace, host, tallies) ?: HOST_WHOLE, symptom, &ever);
	return is_steady ||
	       is_burst(&(struct burst){.count = now.seen.count, .population = now.population},
			&ever.seen, ever.population, 1);
}

struct prevalence prevalence_judge(const struct host *host, enum symptom symptom)
{
	struct prevalence prevalence = judge_period(host, symptom);

	if (prevalence.tallies && host->is_wary && !stands_out(host, prevalence.tallies, symptom))
		return (struct prevalence){0};
	return prevalence;
}

/* What a failure is taken to cost where its retry was not seen. */
static double expected_wait_us(const struct occurrences *seen)
{
	double by_habit_us = deadlines_mean_retry_us(&seen->endings.deadlines);

	if (by_habit_us > 0)
		return by_habit_us;
	return seen->retries ? seen->sum_us / (double)seen->retries : UNKNOWN_RETRY_US;
}

double prevalence_weight_us(const struct occurrences *seen, enum symptom symptom)
{
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];

	if (rule->is_hearsay)
		return MIN(seen->sum_us - seen->usual_us, (double)seen->count * HEARSAY_MAX_US);
	if (rule->limit_us)
		return seen->sum_us - seen->usual_us;

	double unseen = rule->is_retried ? (double)MAX(seen->count - seen->retries, 0) : 0;

	return MAX(seen->sum_us + unseen * expected_wait_us(seen),
		   (double)seen->count * (double)rule->cost_us);
}
