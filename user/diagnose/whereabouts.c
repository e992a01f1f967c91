#include "diagnose/whereabouts.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "diagnose/container_advice.h"
#include "diagnose/wording.h"

#define SHOWN 3
/* Of a finding's callbacks, for it to be one container's. */
#define ONE_SHARE 0.9
/* And for a container to be worth naming among many. */
#define NAMED_SHARE 0.1
#define UNEVEN_RATIO 1.5
/* And for cold starts, a rollout or a version to account for the finding. */
#define STORY_SHARE 0.67

struct whereabouts {
	int64_t total, replicas;
	int64_t spared; /* the containers that had none */
	struct share {
		const struct replica *replica;
		int64_t count;
	} top[SHOWN];
	int64_t cold, cold_replicas, leaving, leavers;
	const struct suspect *version;
	int64_t in_version;
};

static bool has_same_name(const struct replica *a, const struct replica *b)
{
	return a->node_key == b->node_key && !strcmp(a->container.name, b->container.name) &&
	       !strcmp(a->container.pod, b->container.pod) &&
	       !strcmp(a->container.pod_namespace, b->container.pod_namespace);
}

const struct replica *whereabouts_successor(const struct roster *roster,
					    const struct replica *replica)
{
	const struct replica *next = NULL;

	for (size_t i = 0; i < roster->count; i++) {
		const struct replica *other = roster->slots[i];

		if (other->first_at > replica->first_at && has_same_name(other, replica) &&
		    (!next || other->first_at < next->first_at))
			next = other;
	}
	return next;
}

static void add_share(struct whereabouts *where, struct share share)
{
	where->replicas += share.count > 0;
	where->spared += !share.count;
	for (int i = 0; i < SHOWN; i++) {
		struct share displaced = where->top[i];

		if (share.count <= displaced.count)
			continue;
		where->top[i] = share;
		share = displaced;
	}
}

static void add_replica(const struct suspects *suspects, const struct replica *replica,
			const int64_t counts[TROUBLE_COUNT], struct whereabouts *where)
{
	bool was_cold = false;

	for (int trouble = 0; trouble < TROUBLE_COUNT; trouble++) {
		const struct suspect *suspect = suspects_of(suspects, replica, trouble);

		if (!counts[trouble])
			continue;
		if (outliers_was_cold(suspects->fleet, replica, trouble)) {
			where->cold += MIN(counts[trouble], replica->standings[trouble].opening);
			was_cold = true;
		} else if (outliers_left_badly(&suspects->replicas->roster, replica, trouble)) {
			where->leaving +=
				MIN(counts[trouble], replica->standings[trouble].worst.troubled);
			where->leavers++;
		} else if (suspect && suspect_is(suspect, COHORT_VERSION) &&
			   (!where->version || where->version == suspect)) {
			where->version = suspect;
			where->in_version += counts[trouble];
		}
	}
	where->cold_replicas += was_cold;
	add_share(where, (struct share){replica, counts[TROUBLE_SLOW] + counts[TROUBLE_FAILED]});
}

/* Of the symptoms that are blamed on `cause`; or, if that is none, of `only` on every host. */
static struct whereabouts locate(const struct conclusion *conclusion, enum cause cause,
				 enum symptom only)
{
	const struct roster *roster = &conclusion->suspects->replicas->roster;
	const struct fleet *fleet = conclusion->fleet;
	struct whereabouts where = {0};

	for (size_t slot = 0; slot < roster->count; slot++) {
		const struct replica *replica = roster->slots[slot];
		int64_t counts[TROUBLE_COUNT] = {0};

		for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++) {
			bool is_in = (enum symptom)symptom == only;

			for (size_t i = 0;
			     cause && replica->counts[symptom] && !is_in && i < fleet->host_count;
			     i++)
				is_in = conclusion->blames[i].causes[symptom] == cause &&
					suspects_concern(conclusion->suspects, fleet->hosts[i],
							 replica, symptom);
			counts[replica_trouble(symptom)] += is_in ? replica->counts[symptom] : 0;
		}
		add_replica(conclusion->suspects, replica, counts, &where);
	}
	for (size_t i = 0; i < fleet->host_count; i++)
		for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
			if (cause ? conclusion->blames[i].causes[symptom] == cause
				  : (enum symptom)symptom == only)
				where.total += host_seen(fleet->hosts[i], symptom)->count;
	return where;
}

static double share_of(const struct whereabouts *where, int64_t count)
{
	return MIN((double)count / (double)MAX(where->total, 1), 1);
}

static void name_containers(const struct whereabouts *where, char text[DIAGNOSIS_TEXT_SIZE])
{
	char names[DIAGNOSIS_TEXT_SIZE] = "";
	int shown = 0;
	/* To name a few of many that are all alike would point at them. */
	bool is_even =
		where->replicas > MAX(where->spared, 1) &&
		share_of(where, where->top[0].count) * (double)where->replicas < UNEVEN_RATIO;

	while (!is_even && shown < SHOWN && share_of(where, where->top[shown].count) >= NAMED_SHARE)
		shown++;
	for (int i = 0; i < shown; i++) {
		const struct share *share = &where->top[i];
		const char *comma = i + 1 < shown ? "," : "";

		if (share_of(where, share->count) >= 0.995)
			wording_add(names, "%s%s", WORDING_CONTAINER(&share->replica->container),
				    comma);
		else
			wording_add(names, "%s (%.0f%%)%s",
				    WORDING_CONTAINER(&share->replica->container),
				    100 * share_of(where, share->count), comma);
	}
	if (where->replicas > MAX(shown, 1))
		wording_add(text, "Seen in %" PRId64 " containers%s%s.", where->replicas,
			    shown ? ", most in " : "", names);
	else if (shown)
		wording_add(text, "In %s.", names);
}

static bool tell_of_cold_starts(const struct whereabouts *where, char text[DIAGNOSIS_TEXT_SIZE])
{
	if (share_of(where, where->cold) < STORY_SHARE)
		return false;
	if (where->cold_replicas == 1)
		wording_add_for(
			text, where->cold,
			"That looks like a cold start: %" PRId64
			" {was|were} the first that a new replica took, and its later ones did not have it.",
			where->cold);
	else
		wording_add(text,
			    "That looks like cold starts: %" PRId64 " were the first that %" PRId64
			    " new replicas took, and their later ones did not have it.",
			    where->cold, where->cold_replicas);
	return true;
}

static bool tell_of_leavers(const struct whereabouts *where, char text[DIAGNOSIS_TEXT_SIZE])
{
	if (share_of(where, where->leaving) < STORY_SHARE)
		return false;
	wording_add_for(text, where->leavers,
			"That looks like a rollout: %" PRId64 " %s the last that %" PRId64
			" replica{s} {was|were} sent before {it|they} went.",
			where->leaving, TEXT_AGREE(where->leaving, "{was|were}"), where->leavers);
	return true;
}

static void tell_of_version(const struct suspect *suspect, struct finding *finding)
{
	const struct cohort *version = &suspect->cohort;
	const struct replica *first = version->first;
	const char *verb = wording_trouble(suspect->trouble, version->own.troubled);

	if (first->workload.revision)
		wording_add(finding->evidence,
			    "It goes with %s version, the %" PRId64 " replicas named %.*s:",
			    version->is_newer ? "a new" : "one", version->own.replicas,
			    first->workload.revision_length, workload_name(&first->container));
	else
		wording_add(finding->evidence,
			    "It goes with the %" PRId64
			    " newest replicas, which may be a new version:",
			    version->own.replicas);
	wording_add(finding->evidence,
		    "%" PRId64 " of %" PRId64 " %s in them, and %" PRId64 " of %" PRId64
		    " in the app's %" PRId64 " other%s.",
		    version->own.troubled, version->own.callbacks, verb, version->others.troubled,
		    version->others.callbacks, version->others.replicas,
		    version->others.replicas == 1 ? "" : "s");
	if (!version->is_witnessed)
		wording_add(
			finding->evidence,
			"Those were hardly seen at the same time, so a shared fault that began then looks the same.");
	wording_add(finding->next, "Compare the two versions' images, settings and limits.");
	if (version->is_newer)
		container_advice_roll_back(finding->next, &first->container);
}

/* The others are outside the receiver, so no container's log would help. */
static bool is_of_the_receiver(enum cause cause)
{
	return cause != CAUSE_FIREWALL_DROP && cause != CAUSE_NETWORK_LOSS;
}

void whereabouts_of_finding(const struct conclusion *conclusion, const int64_t signs[SIGN_COUNT],
			    struct finding *finding)
{
	struct whereabouts where = locate(conclusion, finding->cause, SYMPTOM_NONE);
	const struct replica *top = where.top[0].replica;

	if (!top)
		return;
	name_containers(&where, finding->evidence);
	if (share_of(&where, where.top[0].count) >= ONE_SHARE && !strcmp(finding->host, top->node))
		finding->container = top->container;
	if (tell_of_cold_starts(&where, finding->evidence))
		wording_add(
			finding->next,
			"Warm a new replica up before it takes callbacks, and have its readiness check wait for that.");
	else if (tell_of_leavers(&where, finding->evidence))
		wording_add(
			finding->next,
			"Have a replica go on serving until the balancer has dropped it, as a preStop hook with a short sleep does for a pod.");
	else if (share_of(&where, where.in_version) >= STORY_SHARE)
		tell_of_version(where.version, finding);
	if (!is_of_the_receiver(finding->cause))
		return;
	if (share_of(&where, where.top[0].count) < ONE_SHARE)
		wording_add(finding->next, "Begin with the container that had the most.");
	container_advice_look(finding->next, &top->container, finding->cause, signs,
			      whereabouts_successor(&conclusion->suspects->replicas->roster, top));
}

void whereabouts_of_symptom(const struct conclusion *conclusion, enum symptom symptom,
			    char text[DIAGNOSIS_TEXT_SIZE])
{
	struct whereabouts where = locate(conclusion, CAUSE_HEALTHY, symptom);

	name_containers(&where, text);
	tell_of_cold_starts(&where, text);
	tell_of_leavers(&where, text);
}

void whereabouts_of_failovers(const struct conclusion *conclusion, int64_t failovers,
			      char text[DIAGNOSIS_TEXT_SIZE])
{
	const struct roster *roster = &conclusion->suspects->replicas->roster;
	struct whereabouts where = {.total = failovers};

	for (size_t i = 0; i < roster->count; i++)
		add_share(&where, (struct share){roster->slots[i], roster->slots[i]->failovers});
	name_containers(&where, text);
}
