#include "diagnose/suspects.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "diagnose/culprit.h"

/* A further symptom is a suspect's own if this share of its troubled callbacks have it. */
#define SYMPTOM_SHARE 0.2
/* Peers that fare alike this seldom have no part in a node's trouble, however rare that is. */
#define ECHO_SHARE_MIN 0.1

static bool has(const struct suspect *suspect, const struct replica *replica)
{
	return suspect->replica ? suspect->replica == replica
				: cohorts_have(&suspect->cohort, replica);
}

const struct suspect *suspects_of(const struct suspects *suspects, const struct replica *replica,
				  enum trouble trouble)
{
	for (size_t i = 0; i < suspects->count; i++)
		if (suspects->list[i].trouble == trouble && has(&suspects->list[i], replica))
			return &suspects->list[i];
	return NULL;
}

bool suspects_concern(const struct suspects *suspects, const struct host *host,
		      const struct replica *replica, enum symptom symptom)
{
	if (!host->node)
		return !strcmp(host->name, replica->node) ||
		       (replica->is_behind && culprit_is_a_try(symptom));

	const struct suspect *suspect = suspects_of(suspects, replica, replica_trouble(symptom));

	return suspect && suspect->stand_in == host;
}

/* A cohort counts for more than any one replica. */
static double score_of(const struct suspect *suspect)
{
	return suspect->replica ? suspect->replica->standings[suspect->trouble].worst.score : 1e18;
}

static void rank(struct suspects *suspects, const struct suspect *suspect)
{
	size_t at = suspects->count;

	suspects->left_out += suspects->count == SUSPECTS_MAX;
	suspects->count = MIN(suspects->count + 1, SUSPECTS_MAX);
	for (; at && score_of(&suspects->list[at - 1]) < score_of(suspect); at--)
		if (at < SUSPECTS_MAX)
			suspects->list[at] = suspects->list[at - 1];
	if (at < SUSPECTS_MAX)
		suspects->list[at] = *suspect;
}

static void find_cohorts(struct suspects *suspects, enum trouble trouble, enum cohort_kind kind)
{
	const struct roster *roster = &suspects->replicas->roster;

	for (size_t i = 0; i < roster->count; i++) {
		struct suspect suspect = {.cohort = {kind, roster->slots[i]}, .trouble = trouble};

		if (cohorts_find(suspects->fleet, roster, trouble, &suspect.cohort) &&
		    !suspects_of(suspects, roster->slots[i], trouble))
			rank(suspects, &suspect);
	}
}

static void find_replicas(struct suspects *suspects, enum trouble trouble)
{
	const struct roster *roster = &suspects->replicas->roster;
	struct suspect suspect = {.trouble = trouble};

	for (size_t i = 0; i < roster->count; i++) {
		suspect.replica = roster->slots[i];
		suspect.outlier = outliers_judge(suspects->fleet, roster, suspect.replica, trouble);
		if (suspect.outlier && !suspects_of(suspects, suspect.replica, trouble))
			rank(suspects, &suspect);
	}
}

/* Whether the suspect has the symptom often, and far more often than the rest of its app. */
static bool is_own(const struct roster *roster, const struct suspect *suspect, enum symptom symptom)
{
	const struct replica *one = suspect_first(suspect);
	double counts[2] = {0}, callbacks[2] = {0}, troubled = 0;

	if (replica_trouble(symptom) != suspect->trouble)
		return false;
	if (suspect->replica && one->standings[suspect->trouble].worst.symptom == symptom)
		return true;
	for (size_t i = 0; i < roster->count; i++) {
		const struct replica *replica = roster->slots[i];
		bool is_in = has(suspect, replica);

		if (replica->workload.app != one->workload.app)
			continue;
		counts[is_in] += replica->counts[symptom];
		callbacks[is_in] += (double)replica->settled;
		troubled += is_in ? (double)replica->standings[suspect->trouble].worst.troubled : 0;
	}
	return counts[1] >= MAX(SYMPTOM_SHARE * troubled, 2) &&
	       counts[1] * callbacks[0] >= OUTLIER_RATIO * counts[0] * callbacks[1];
}

static void stand_in_for(const struct suspects *suspects, struct suspect *suspect,
			 const struct replica *replica, const struct set *symptoms)
{
	struct host *host = suspect->stand_in;
	struct tally *tally = host_whole(host);

	if (strcmp(host->name, replica->node) != 0)
		host->name[0] = '\0';
	tally->all.count += replica->callbacks;
	for (int i = 0; i < SYMPTOM_COUNT; i++) {
		if (!set_has(symptoms, i) || !replica->counts[i])
			continue;

		const struct occurrences *seen = replicas_seen(suspects->replicas, replica, i);

		/* Of connections that may be anybody's, no details are kept. */
		if (catalogue_symptoms[i].strangers_cause)
			continue;
		suspect->is_partial |= !seen || seen->count < replica->counts[i];
		if (!seen)
			continue;
		occurrences_merge(tally_count(tally, i, 0, 0), seen);
		suspect->blame.where[i].tallies = HOST_WHOLE;
	}
}

static void find_causes(const struct suspects *suspects, struct suspect *suspect)
{
	const struct roster *roster = &suspects->replicas->roster;
	const struct replica *one = suspect_first(suspect);
	struct host *host = memory_checked(calloc(1, sizeof(*host)));
	struct set symptoms = {0};

	memcpy(host->name, one->node, sizeof(host->name));
	host->node = fleet_host_named(suspects->fleet, one->node) ?: host;
	host->tallies[CHANNELS_MAX] =
		tally_new(&suspects->fleet->limits, suspects->fleet->history_size);
	suspect->stand_in = host;
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		if (is_own(roster, suspect, i))
			set_add(&symptoms, i);
	for (size_t i = 0; i < roster->count; i++)
		if (has(suspect, roster->slots[i]))
			stand_in_for(suspects, suspect, roster->slots[i], &symptoms);
	blame_explain(suspects->fleet, host, &suspect->blame);
}

struct suspects *suspects_find(const struct fleet *fleet, const struct replicas *settled)
{
	struct suspects *suspects = memory_checked(calloc(1, sizeof(*suspects)));

	suspects->fleet = fleet;
	suspects->replicas = settled;
	for (int trouble = 0; trouble < TROUBLE_COUNT; trouble++) {
		for (int kind = 0; kind < COHORT_KIND_COUNT; kind++)
			find_cohorts(suspects, trouble, kind);
		find_replicas(suspects, trouble);
	}
	for (size_t i = 0; i < suspects->count; i++)
		find_causes(suspects, &suspects->list[i]);
	return suspects;
}

void suspects_free(struct suspects *suspects)
{
	for (size_t i = 0; i < suspects->count; i++) {
		tally_free(host_whole(suspects->list[i].stand_in));
		free(suspects->list[i].stand_in);
	}
	free(suspects);
}

/* One node's replicas that have a symptom. */
struct node_sums {
	double replicas, count, callbacks, troubled;
	double explained; /* by a suspect, which is named itself, or a cold start */
	double apart;	  /* in apps that the other nodes are known not to run */
	struct echo near, far;
};

static bool runs_only_here(const struct roster *roster, const struct replica *replica)
{
	bool has_others = false;

	for (size_t i = 0; i < roster->count; i++) {
		const struct replica *other = roster->slots[i];

		if (other->node_key == replica->node_key)
			continue;
		if (outliers_are_peers(replica, other) || other->workload.is_nameless)
			return false;
		has_others = true;
	}
	return has_others && !replica->workload.is_nameless;
}

static void add_replica(const struct suspects *suspects, const struct replica *replica,
			double count, struct node_sums *sums)
{
	const struct standing *standing = &replica->standings[TROUBLE_SLOW];
	const struct suspect *suspect = suspects_of(suspects, replica, TROUBLE_SLOW);

	sums->replicas++;
	sums->count += count;
	sums->callbacks += (double)replica->settled;
	sums->troubled += (double)standing->troubled;
	sums->near.count += standing->near.count;
	sums->near.alike += standing->near.alike;
	sums->far.count += standing->far.count;
	sums->far.alike += standing->far.alike;
	if (suspect || outliers_was_cold(suspects->fleet, replica, TROUBLE_SLOW))
		sums->explained += count;
	if (runs_only_here(&suspects->replicas->roster, replica))
		sums->apart += count;
}

enum node_opinion suspects_judge_node(const struct suspects *suspects, const struct host *host,
				      enum symptom symptom)
{
	const struct roster *roster = &suspects->replicas->roster;
	struct node_sums sums = {0};
	bool has_others = false;

	for (size_t i = 0; i < roster->count; i++) {
		const struct replica *replica = roster->slots[i];

		has_others |= strcmp(replica->node, host->name) != 0;
		if (replica->counts[symptom] && suspects_concern(suspects, host, replica, symptom))
			add_replica(suspects, replica, replica->counts[symptom], &sums);
	}
	if (sums.count * 2 <= (double)host_seen(host, symptom)->count)
		return NODE_UNOPPOSED;

	double bar = sums.troubled / MAX(sums.callbacks, 1) / OUTLIER_RATIO;
	bool spares_neighbours =
		sums.near.count * bar >= 1 && sums.near.alike < bar * sums.near.count;

	if (MAX(sums.explained, sums.apart) * 3 >= sums.count * 2 || spares_neighbours ||
	    sums.far.alike > MAX(bar, ECHO_SHARE_MIN) * sums.far.count)
		return NODE_CLEARED;
	if (has_others && sums.count < OUTLIER_TROUBLED_MIN)
		return NODE_CLEARED;
	if (sums.far.count < 2)
		return has_others ? NODE_UNWITNESSED : NODE_UNOPPOSED;
	/* One replica that stood out beyond chance would be a suspect. */
	return sums.replicas > 1 ? NODE_UNOPPOSED : NODE_CLEARED;
}
