#include "diagnose/host.h"

#include <sys/param.h>

#include "base/array.h"

void host_sample(const struct host *host, uint32_t tallies, enum symptom symptom,
		 struct sample *sample)
{
	for (size_t i = 0; i <= CHANNELS_MAX; i++) {
		const struct tally *tally = host->tallies[i];

		if (!(tallies >> i & 1))
			continue;
		occurrences_merge(&sample->seen, tally_seen(tally, symptom));
		sample->population += tally_population(tally, symptom);
		sample->callbacks += tally->all.count;
		sample->total_us += tally->all.sum_us;
	}
	if (tallies && catalogue_symptoms[symptom].connection)
		sample->population += host_others(host);
}

uint32_t host_same_channels(const struct host *host, const struct host *other, uint32_t tallies)
{
	uint32_t same = tallies & HOST_WHOLE;

	for (size_t i = 0; i < other->channels.count; i++) {
		size_t place = channels_find(&host->channels, &other->channels.list[i]);

		if (tallies >> i & 1 && place < host->channels.count)
			same |= UINT32_C(1) << place;
	}
	return same;
}

bool host_is_only_a_site(const struct host *host)
{
	return !host->recognised && host->browsed * 10 > host_all(host)->count;
}

bool host_admit(struct host *host, enum scope scope, const struct callback *request)
{
	if (!judge_is_opaque(request))
		return scope_has(scope, request);

	bool is_judged = scope != SCOPE_CALLBACKS || !host->recognised;

	host->opaque += is_judged;
	host->opaque_others += !is_judged;
	return is_judged;
}

/* A server's last requests can be later than the last look that found it listening. */
bool host_has_stayed_gone(const struct host *host)
{
	int64_t back_at = host->gone_at + SECOND_US;

	return host->gone_at && host_all(host)->last_at < back_at &&
	       host->latest_other_at < back_at;
}

enum tier host_tier(const struct host *host)
{
	if (host->behind * 2 > host_all(host)->count)
		return TIER_BEHIND;
	return host->passed_on * 2 > host_all(host)->count ? TIER_FRONT : TIER_ALONE;
}

int64_t host_others(const struct host *host)
{
	return host->others + host->others_left_out + host->lost_others;
}

int64_t host_lost(const struct host *host)
{
	return MAX(host->lost, host->lost_by_summary) - host->lost_others;
}

int64_t host_unseen(const struct host *host)
{
	int64_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(host->unseen); i++)
		count += host->unseen[i];
	return MAX(count, host->unseen_by_summary) + host->opaque_others;
}
