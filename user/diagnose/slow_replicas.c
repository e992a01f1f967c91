#include "diagnose/slow_replicas.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "diagnose/container_advice.h"
#include "diagnose/culprit.h"
#include "diagnose/whereabouts.h"
#include "diagnose/wording.h"

/* Callbacks after an episode, for it to be over. */
#define RECOVERED_MIN 10

static void compare(const struct fleet *fleet, const struct suspect *suspect,
		    struct finding *finding)
{
	const struct episode *episode = &suspect->replica->standings[suspect->trouble].worst;
	int64_t count = episode->near.count + episode->far.count;
	int64_t alike = episode->near.alike + episode->far.alike;

	wording_add_for(finding->evidence, count,
			"At the same time, the app's other replicas took %" PRId64 " such %s{s}",
			count, fleet_noun(fleet));
	if (suspect->trouble == TROUBLE_SLOW)
		wording_add(finding->evidence,
			    "in %s on average, and %" PRId64 " of those came close to its times.",
			    TEXT_DURATION((int64_t)(episode->peers_us / (double)count)), alike);
	else
		wording_add(finding->evidence, "and %" PRId64 " of those failed.", alike);
}

/* Whether the app has other revisions, and no other replica of this one. */
static bool is_only_of_its_revision(const struct roster *roster, const struct replica *replica)
{
	for (size_t i = 0; i < roster->count; i++)
		if (outliers_are_peers(replica, roster->slots[i]) &&
		    roster->slots[i]->workload.revision == replica->workload.revision)
			return false;
	return replica->workload.revision;
}

static void add_doubt(struct finding *finding, bool applies, const char *doubt)
{
	if (!applies)
		return;
	wording_add(finding->evidence, "%s", doubt);
	finding_cap_confidence(finding, CONFIDENCE_MEDIUM);
}

static void add_doubts(const struct roster *roster, const struct suspect *suspect, bool is_of_tries,
		       struct finding *finding)
{
	const struct replica *replica = suspect->replica;

	if (suspect->outlier == OUTLIER_LONE)
		wording_add(finding->evidence,
			    "Those were on other nodes, so the fault may be its node's.");
	if (is_only_of_its_revision(roster, replica))
		wording_add(
			finding->evidence,
			"By its name it is the only replica of its version, so the fault may be that version's.");
	add_doubt(finding, replica->workload.is_nameless,
		  "No name shows that the containers are replicas, so they may be different apps.");
	add_doubt(
		finding, is_of_tries && replica->presumed,
		"A try that no process took is counted for the container that last answered at its address.");
	if (suspect->is_partial)
		wording_add(finding->evidence,
			    "There was no room to keep the details of all its trouble.");
}

/* Returns whether the trouble is over. */
static bool tell_of_end(const struct roster *roster, const struct suspect *suspect,
			const struct zone *zone, struct finding *finding)
{
	const struct replica *replica = suspect->replica;
	const struct replica *next = whereabouts_successor(roster, replica);
	const struct standing *standing = &replica->standings[suspect->trouble];

	if (next) {
		wording_add(finding->evidence,
			    "It was restarted: from %s it was %s, in which %" PRId64 " of %" PRId64
			    " %s.",
			    TIMESTAMP_PLAIN(next->first_at, zone),
			    WORDING_CONTAINER(&next->container),
			    next->standings[suspect->trouble].troubled, next->settled,
			    wording_trouble(suspect->trouble,
					    next->standings[suspect->trouble].troubled));
		return true;
	}
	if (outliers_has_left(roster, replica)) {
		wording_add(finding->evidence, "It took none after %s, so it may have gone.",
			    TIMESTAMP_PLAIN(replica->last_at, zone));
		return true;
	}
	if (standing->since < RECOVERED_MIN ||
	    standing->since * standing->worst.troubled < RECOVERED_MIN * standing->worst.callbacks)
		return false;
	wording_add(finding->evidence, "Its last %" PRId64 " had no such trouble.",
		    standing->since);
	return true;
}

/* What a suspect's own symptoms come to. */
struct sums {
	double weight_us, rank_us;
	bool is_of_tries;
};

static struct sums add_symptoms(const struct conclusion *conclusion, const struct suspect *suspect,
				struct finding *finding)
{
	struct occurrences all = {0};
	struct sums sums = {0};

	for (int i = 0; i < SYMPTOM_COUNT; i++) {
		struct sample sample = {0};

		if (!suspect->blame.causes[i])
			continue;

		/* It is listed under its node's cause, if it is common there too. */
		enum cause cause = conclusion_cause_of(conclusion, suspect_first(suspect), i)
					   ?: suspect->blame.causes[i];

		host_sample(suspect->stand_in, HOST_WHOLE, i, &sample);
		wording_symptom(finding->evidence, conclusion->fleet, i, &sample);
		occurrences_merge(&all, &sample.seen);
		set_add(&finding->sums_up, cause);
		finding->callbacks = MAX(finding->callbacks, sample.seen.count);
		sums.weight_us += prevalence_weight_us(&sample.seen, i);
		sums.rank_us = MAX(sums.rank_us, conclusion->cause_weights_us[cause]);
		sums.is_of_tries |= culprit_is_a_try(i);
	}
	finding->repeats_to = finding->callbacks ? strlen(finding->evidence) : 0;
	finding_set_period(finding, all.first_at, all.last_at);
	finding_set_delay(finding, all.sum_us - all.usual_us);
	return sums;
}

static struct sums describe_replica(const struct conclusion *conclusion,
				    const struct suspect *suspect, struct finding *finding)
{
	const struct roster *roster = &conclusion->suspects->replicas->roster;
	const struct replica *replica = suspect->replica;
	const struct episode *episode = &replica->standings[suspect->trouble].worst;

	finding->container = replica->container;
	finding->meaning = suspect->trouble == TROUBLE_SLOW
				   ? "one replica is slower than the others"
				   : "one replica fails more than the others";
	wording_add(finding->evidence, "In %s on %s,", WORDING_CONTAINER(&replica->container),
		    replica->node);

	struct sums sums = add_symptoms(conclusion, suspect, finding);

	if (!finding->callbacks) {
		finding->callbacks = episode->troubled;
		wording_add(
			finding->evidence, "%" PRId64 " of %s %s.", episode->troubled,
			WORDING_JUDGED(conclusion->fleet, episode->callbacks),
			TEXT_AGREE(episode->troubled, catalogue_symptoms[episode->symptom].phrase));
	}
	finding_set_period(finding, episode->first_at, episode->last_at);
	compare(conclusion->fleet, suspect, finding);
	add_doubts(roster, suspect, sums.is_of_tries, finding);
	finding->next[0] = '\0';
	if (tell_of_end(roster, suspect, conclusion->fleet->zone, finding))
		wording_add(finding->next, "Mend the cause, so that it does not recur.");
	else
		container_advice_replace(finding->next, &replica->container);
	return sums;
}

static struct sums describe_node(const struct conclusion *conclusion, const struct suspect *suspect,
				 struct finding *finding)
{
	const struct cohort *cohort = &suspect->cohort;

	if (suspect->trouble == TROUBLE_FAILED)
		finding->meaning = "one host fails more than the others";
	wording_add(finding->evidence, "In the app's %s on %s,",
		    TEXT_COUNT(cohort->own.replicas, "replica"), finding->host);

	struct sums sums = add_symptoms(conclusion, suspect, finding);

	wording_add(finding->evidence,
		    "In the %" PRId64 " that the app has on other hosts, %" PRId64 " of %" PRId64
		    " %s.",
		    cohort->others.replicas, cohort->others.troubled, cohort->others.callbacks,
		    wording_trouble(suspect->trouble, cohort->others.troubled));
	container_advice_cordon(finding->next, &cohort->first->container);
	return sums;
}

static bool is_named(const struct verdict *verdict, const char *host)
{
	for (const struct finding *finding = verdict->findings;
	     finding < verdict->findings + verdict->finding_count; finding++)
		if (finding->cause == CAUSE_INSTANCE_SLOW && !*finding->container.name &&
		    !strcmp(finding->host, host))
			return true;
	return false;
}

static void name(struct conclusion *conclusion, const struct suspect *suspect)
{
	const struct host *node = suspect->stand_in->node;
	struct finding finding = finding_new(CAUSE_INSTANCE_SLOW);

	memcpy(finding.host, suspect_first(suspect)->node, sizeof(finding.host));

	struct sums sums = (suspect->replica ? describe_replica : describe_node)(conclusion,
										 suspect, &finding);

	if (!finding.callbacks)
		return;
	finding_weigh_samples(&finding, 5, 20);
	finding_weigh_gaps(&finding, host_lost(node), host_all(node)->count);
	finding_weigh_opaque(&finding, node->opaque);
	conclusion_rank_summary(conclusion, &finding, sums.weight_us, sums.rank_us);
}

void slow_replicas_name(struct conclusion *conclusion)
{
	const struct suspects *suspects = conclusion->suspects;

	for (size_t i = suspects->count; i--;) {
		const struct suspect *suspect = &suspects->list[i];

		if (suspect->replica ||
		    (suspect_is(suspect, COHORT_NODE) &&
		     !is_named(conclusion->verdict, suspect->cohort.first->node)))
			name(conclusion, suspect);
	}
}
