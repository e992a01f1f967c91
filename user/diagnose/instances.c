#include "diagnose/instances.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "diagnose/wording.h"

#define PEER_CALLBACKS_MIN 3

/* One host's part in a comparison, on the channels that have the symptom. */
struct showing {
	double badness; /* the share of a burst with the symptom, else its time a callback */
	double share, typical_us, total_us;
	int64_t callbacks;
};

static struct showing stand(const struct host *host, uint32_t tallies, enum symptom symptom,
			    const struct burst *burst)
{
	struct sample sample = {0};
	struct burst window = {0};

	host_sample(host, tallies, symptom, &sample);
	for (size_t i = 0; burst->count && i < host->channels.count; i++) {
		struct burst part =
			history_window(&host->tallies[i]->history, symptom, burst->from_at);

		window.count += tallies >> i & 1 ? part.count : 0;
		window.population += tallies >> i & 1 ? part.population : 0;
	}

	int64_t callbacks = burst->count ? window.population : sample.callbacks;
	double each = 1 / (double)MAX(callbacks, 1);
	double share = each * (double)(burst->count ? window.count : sample.seen.count);

	return (struct showing){.badness = burst->count ? share : each * sample.seen.sum_us,
				.share = share,
				.typical_us =
					sample.seen.sum_us / (double)MAX(sample.seen.count, 1),
				.total_us = sample.total_us / (double)MAX(sample.callbacks, 1),
				.callbacks = callbacks};
}

static bool is_peer(const struct host *host, const struct host *other)
{
	return other != host && host_tier(other) == host_tier(host);
}

/* Whether its peers, of those with enough such callbacks, are mostly far better off. */
static bool stands_out(const struct fleet *fleet, const struct host *host, enum symptom symptom,
		       const struct prevalence *where)
{
	if (catalogue_is_handler_kind(symptom))
		symptom = (enum symptom)SEGMENT_HANDLER;

	struct showing own = stand(host, where->tallies, symptom, &where->burst);
	int64_t better = 0, alike = 0;

	for (size_t i = 0; i < fleet->host_count; i++) {
		const struct host *peer = fleet->hosts[i];

		if (!is_peer(host, peer))
			continue;

		struct showing theirs = stand(peer, host_same_channels(peer, host, where->tallies),
					      symptom, &where->burst);

		/* With too few callbacks, a peer could have the fault and not show it. */
		if (theirs.callbacks < PEER_CALLBACKS_MIN ||
		    (double)theirs.callbacks * own.share < 2)
			continue;
		/* A peer that is just under the limit has no symptom, and yet is no better off. */
		if (theirs.badness * OUTLIER_RATIO <= own.badness &&
		    theirs.total_us * 1.5 < own.typical_us)
			better++;
		else
			alike++;
	}
	return better > alike;
}

void instances_find_slow(struct conclusion *conclusion, size_t index)
{
	const struct fleet *fleet = conclusion->fleet;
	const struct host *host = fleet->hosts[index];
	const struct blame *blame = &conclusion->blames[index];
	struct finding finding = finding_new(CAUSE_INSTANCE_SLOW);
	struct occurrences own = {0}, peers = {0};
	char symptoms[DIAGNOSIS_TEXT_SIZE] = "";
	double weight_us = 0, rank_us = 0;
	bool is_witnessed = false;

	for (int i = 0; i < SYMPTOM_COUNT; i++) {
		struct sample sample = {0};

		if (!blame->causes[i] || blame->causes[i] == CAUSE_NETWORK_LOSS ||
		    !catalogue_symptoms[i].local || !stands_out(fleet, host, i, &blame->where[i]))
			continue;

		enum node_opinion opinion = suspects_judge_node(conclusion->suspects, host, i);

		if (opinion == NODE_CLEARED)
			continue;
		is_witnessed |= opinion != NODE_UNWITNESSED;
		host_sample(host, blame->where[i].tallies, i, &sample);
		wording_symptom(symptoms, fleet, i, &sample);
		occurrences_merge(&own, &sample.seen);
		set_add(&finding.sums_up, blame->causes[i]);
		finding.callbacks = MAX(finding.callbacks, sample.seen.count);
		weight_us += prevalence_weight_us(&sample.seen, i);
		rank_us = MAX(rank_us, conclusion->cause_weights_us[blame->causes[i]]);
	}
	if (!own.count)
		return;
	for (size_t i = 0; i < fleet->host_count; i++)
		if (is_peer(host, fleet->hosts[i]))
			occurrences_merge(&peers, host_all(fleet->hosts[i]));
	memcpy(finding.host, host->name, sizeof(finding.host));
	wording_add(finding.evidence,
		    "A callback takes %s on average on %s, and %s on the other hosts.",
		    TEXT_DURATION(occurrences_mean_us(host_all(host), host_all(host)->count)),
		    host->name, TEXT_DURATION(occurrences_mean_us(&peers, peers.count)));
	finding.repeats_from = strlen(finding.evidence);
	wording_add(finding.evidence, "On %s, %s", host->name, symptoms);
	finding.repeats_to = strlen(finding.evidence);
	if (!is_witnessed || peers.last_at < own.first_at || peers.first_at > own.last_at) {
		wording_add(finding.evidence, "The others were recorded at another time.");
		finding_cap_confidence(&finding, CONFIDENCE_LOW);
	}
	finding_set_delay(&finding, weight_us);
	finding_set_period(&finding, own.first_at, own.last_at);
	finding_weigh_samples(&finding, 5, 20);
	finding_weigh_gaps(&finding, host_lost(host), host_all(host)->count);
	conclusion_rank_summary(conclusion, &finding, weight_us, rank_us);
}
