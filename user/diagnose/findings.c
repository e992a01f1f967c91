#include "diagnose/findings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/memory.h"
#include "diagnose/absence.h"
#include "diagnose/advice.h"
#include "diagnose/clocks.h"
#include "diagnose/instances.h"
#include "diagnose/slow_replicas.h"
#include "diagnose/warnings.h"
#include "diagnose/when.h"
#include "diagnose/whereabouts.h"
#include "diagnose/wording.h"

/* How old a signature may be, by default, for Stripe's libraries. */
#define SIGNATURE_AGE_MAX_US (5 * MINUTE_US)
/* How long before a queue's first callback its workers may have begun to hang. */
#define QUEUE_BUILDS_US MINUTE_US

/* One cause, summed over the hosts that have it. */
struct gathered {
	struct occurrences all;
	int64_t signs[SIGN_COUNT]; /* of the symptoms that are this cause's own */
	struct subjects subjects[SUBJECT_KIND_COUNT];
	double weight_us, delay_us;
	int64_t most, population; /* of the symptom with the most callbacks */
	const char *caveat;
	struct burst burst;
};

static void gather_symptom(struct conclusion *conclusion, enum symptom symptom,
			   struct finding *finding, struct gathered *gathered)
{
	const struct fleet *fleet = conclusion->fleet;
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];
	struct sample sample = {0};
	const struct occurrences *seen = &sample.seen;

	for (size_t i = 0; i < fleet->host_count; i++) {
		const struct prevalence *where = &conclusion->blames[i].where[symptom];

		if (conclusion->blames[i].causes[symptom] != finding->cause)
			continue;
		host_sample(fleet->hosts[i], where->tallies, symptom, &sample);
		if (where->burst.count > gathered->burst.count)
			gathered->burst = where->burst;
	}
	if (!seen->count)
		return;

	double weight_us = prevalence_weight_us(seen, symptom);

	set_add(&conclusion->reported, symptom);
	wording_symptom(finding->evidence, fleet, symptom, &sample);
	occurrences_merge(&gathered->all, seen);
	subjects_merge(&gathered->subjects[rule->subject], &seen->subjects);
	gathered->weight_us += weight_us;
	if (!rule->is_hearsay)
		gathered->delay_us += rule->limit_us ? weight_us : seen->sum_us;
	if (seen->count > gathered->most) {
		gathered->most = seen->count;
		gathered->population = sample.population;
		finding->noun = rule->connection ? "connection" : fleet_noun(fleet);
	}
	if (rule->cause != finding->cause)
		return;
	for (int i = 0; i < SIGN_COUNT; i++)
		gathered->signs[i] += seen->signs[i];
	if (weight_us * 2 > gathered->weight_us)
		gathered->caveat = rule->caveat;
}

/* The tallies of a host on which the cause was found. */
static uint32_t tallies_with(const struct blame *blame, enum cause cause)
{
	uint32_t tallies = 0;

	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
		if (blame->causes[symptom] == cause)
			tallies |= blame->where[symptom].tallies;
	return tallies;
}

/* What the hosts that have a cause add to it. */
struct spread {
	size_t hosts;
	int64_t missed, requests, opaque;
	int64_t spared; /* callbacks on those hosts' other channels */
	struct subjects channels, providers, handshakes;
	struct subjects slow_paths;
	enum cause slow_handler;
	struct occurrences calls; /* see gather_calls_cut_short */
	bool is_of_site;
};

/* A few handlers that hang can fill every worker, and are then too few for a finding of their own.
 */
static void gather_calls_cut_short(const struct host *host, const struct occurrences *queue,
				   struct spread *spread)
{
	int64_t from_at = queue->first_at - QUEUE_BUILDS_US;

	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++) {
		const struct occurrences *seen = host_seen(host, symptom);

		if (catalogue_symptoms[symptom].cause != CAUSE_HANDLER_DOWNSTREAM ||
		    !endings_cut(&seen->endings) || seen->last_at < from_at ||
		    seen->first_at > queue->last_at ||
		    (seen->first_at < from_at && seen->last_at > queue->last_at))
			continue;
		occurrences_merge(&spread->calls, seen);
		subjects_merge(&spread->slow_paths,
			       &host_seen(host, (enum symptom)SEGMENT_HANDLER)->subjects);
	}
}

static void spread_over(const struct conclusion *conclusion, size_t index, struct finding *finding,
			struct spread *spread)
{
	const struct host *host = conclusion->fleet->hosts[index];
	const struct host *node = host->node ?: host;
	const struct blame *blame = &conclusion->blames[index];
	uint32_t tallies = tallies_with(blame, finding->cause);
	char name[SUBJECT_SIZE];

	if (!tallies)
		return;
	if (!spread->hosts++)
		memcpy(finding->host, host->name, sizeof(finding->host));
	else if (strcmp(finding->host, host->name) != 0)
		finding->host[0] = '\0';
	spread->is_of_site |= conclusion->fleet->scope == SCOPE_UNRECOGNISED &&
			      !(tallies & HOST_WHOLE) && host_is_only_a_site(host);
	spread->missed += host_lost(node) + host_unseen(node);
	spread->opaque += node->opaque;
	spread->requests += host_all(node)->count + host_others(node);
	for (size_t i = 0; !(tallies & HOST_WHOLE) && i < host->channels.count; i++) {
		int64_t count = host->tallies[i]->all.count;

		if (!(tallies >> i & 1)) {
			spread->spared += count;
			continue;
		}
		subjects_add(&spread->channels, channel_name(&host->channels.list[i], name),
			     (double)count);
		subjects_add(&spread->providers, host->channels.list[i].provider, (double)count);
	}
	if (blame->causes[SYMPTOM_TLS_FAILED] == finding->cause)
		subjects_merge(&spread->handshakes, &host->handshakes);
	for (int cause = 0; cause < CAUSE_COUNT && !spread->slow_handler; cause++)
		if (catalogue_causes[cause].holds_workers && tallies_with(blame, cause)) {
			spread->slow_handler = cause;
			spread->slow_paths =
				host_seen(host, (enum symptom)SEGMENT_HANDLER)->subjects;
		}
}

/* The queue is where the time went, but a slow handler may be why the workers were busy. */
static void point_behind_queue(const struct gathered *gathered, const struct spread *spread,
			       struct finding *finding)
{
	const char *holder = subjects_heaviest(&gathered->subjects[SUBJECT_HOLDER]);
	const char *peer = subjects_majority(&spread->calls.subjects);
	char rest[DIAGNOSIS_TEXT_SIZE];

	if ((!spread->slow_handler && !*peer) ||
	    (*holder && !subjects_have(&spread->slow_paths, holder)))
		return;
	memcpy(rest, finding->next, sizeof(rest));
	finding->next[0] = '\0';
	if (spread->slow_handler) {
		wording_add(finding->next,
			    "Start with %s, which %s the workers busy; the queue may go with it.",
			    cause_name(spread->slow_handler), *holder ? "keeps" : "may be keeping");
	} else {
		int64_t cut = endings_cut(&spread->calls.endings);

		wording_add_for(finding->evidence, cut,
				"%" PRId64 " that had a worker waited mostly on %s, and %" PRId64
				" {was|were} cut short.",
				spread->calls.count, peer, cut);
		wording_add(
			finding->next,
			"Start with that service: a handler can go on waiting after its sender has left, and keep its worker.");
	}
	wording_add(finding->next, "%s", rest);
}

/* A provider repeats an event now and then. If it repeats most, it did not take the answer. */
static void doubt_answer(const struct gathered *gathered, struct finding *finding)
{
	if (gathered->most * 3 < gathered->population)
		return;
	wording_add(
		finding->next,
		"With this many repeats, doubt the answer too: compare its status and body with what the provider requires, and check that nothing in front changes or delays it.");
}

static void name_peer(const struct gathered *gathered, struct finding *finding)
{
	static const enum subject_kind kinds[] = {SUBJECT_UPSTREAM, SUBJECT_DOWNSTREAM};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (*subjects_majority(&gathered->subjects[kinds[i]]))
			snprintf(finding->peer, sizeof(finding->peer), "%s",
				 subjects_majority(&gathered->subjects[kinds[i]]));
}

/* A wrong clock ranks last, so the refusals that it may cause have to point to it. */
static void point_to_clock(const struct conclusion *conclusion, struct finding *finding)
{
	for (size_t i = 0; i < conclusion->fleet->host_count; i++) {
		const struct host *host = conclusion->fleet->hosts[i];
		struct finding clocks[HOST_CLOCK_FINDINGS_MAX];

		if (!tallies_with(&conclusion->blames[i], finding->cause) ||
		    !findings_of_clock(conclusion->fleet, host->node ?: host, clocks, NULL) ||
		    lags_size_us(clocks->offset_us) < SIGNATURE_AGE_MAX_US)
			continue;
		wording_add(
			finding->next,
			"See the %s on %s too: an app that checks the age of a signature refuses callbacks when times are %s apart.",
			cause_name(clocks->cause), clocks->host,
			TEXT_DURATION(lags_size_us(clocks->offset_us)));
		return;
	}
}

static void describe(const struct conclusion *conclusion, struct gathered *gathered,
		     const struct spread *spread, struct finding *finding)
{
	const struct fleet *fleet = conclusion->fleet;
	char names[DIAGNOSIS_TEXT_SIZE / 2];

	if (spread->spared)
		wording_add_for(finding->evidence, spread->spared,
				"That counts only %s; %" PRId64
				" other %s{s} {was|were} judged apart.",
				subjects_list(&spread->channels, names, sizeof(names)),
				spread->spared, fleet_noun(fleet));
	if (gathered->burst.count)
		wording_burst(finding->evidence, &gathered->burst, fleet->zone);
	if (subjects_format(&spread->handshakes, names, sizeof(names))[0])
		wording_add(finding->evidence, "In the handshake, %s.", names);
	advice_give(finding, gathered->signs);
	if (!fleet->are_all_open)
		wording_endings(&gathered->all.endings, finding);
	/* A holder that few waits had is no account of the rest. */
	if (gathered->signs[SIGN_HELD] < gathered->signs[SIGN_UNHELD])
		gathered->subjects[SUBJECT_HOLDER] = (struct subjects){0};
	for (size_t kind = 0; kind < ARRAY_SIZE(gathered->subjects); kind++)
		wording_subjects(finding->evidence, kind, &gathered->subjects[kind]);
	/* A path such as / does not say whose callbacks they are. */
	if (!strstr(finding->evidence, subjects_heaviest(&spread->providers)))
		wording_add(finding->evidence, "Provider: %s.",
			    subjects_list(&spread->providers, names, sizeof(names)));
	if (spread->hosts > 1 && !fleet->hosts[0]->node)
		wording_add(finding->evidence, "Seen on %zu of %zu hosts.", spread->hosts,
			    fleet->host_count);
	whereabouts_of_finding(conclusion, gathered->signs, finding);
	if (gathered->caveat) {
		wording_add(finding->evidence, "%s", gathered->caveat);
		finding_cap_confidence(finding, CONFIDENCE_MEDIUM);
	}
	if (spread->is_of_site) {
		wording_add(finding->evidence,
			    "No callback was recognised, so these may be the site's own requests.");
		finding_cap_confidence(finding, CONFIDENCE_MEDIUM);
	}
	if (finding->cause == CAUSE_APP_QUEUE)
		point_behind_queue(gathered, spread, finding);
	if (finding->cause == CAUSE_NOT_ACKED)
		point_to_clock(conclusion, finding);
	if (finding->cause == CAUSE_DUPLICATES)
		doubt_answer(gathered, finding);
}

static void find_periods(const struct conclusion *conclusion, struct finding *finding)
{
	struct when *when = when_begin(finding);

	for (size_t i = 0; i < conclusion->fleet->host_count; i++)
		for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
			if (conclusion->blames[i].causes[symptom] == finding->cause)
				when_add(when, conclusion->fleet->hosts[i],
					 conclusion->blames[i].where[symptom].tallies, symptom);
	when_end(when, finding);
}

static void find_cause(struct conclusion *conclusion, enum cause cause)
{
	struct finding finding = finding_new(cause);
	struct gathered gathered = {0};
	struct spread spread = {0};

	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
		gather_symptom(conclusion, symptom, &finding, &gathered);
	if (!gathered.all.count)
		return;
	for (size_t i = 0; i < conclusion->fleet->host_count; i++)
		spread_over(conclusion, i, &finding, &spread);
	for (size_t i = 0; cause == CAUSE_APP_QUEUE && i < conclusion->fleet->host_count; i++)
		if (!spread.slow_handler && tallies_with(&conclusion->blames[i], cause))
			gather_calls_cut_short(conclusion->fleet->hosts[i], &gathered.all, &spread);
	finding.callbacks = MAX(gathered.most, gathered.all.count - gathered.all.repeats);
	describe(conclusion, &gathered, &spread, &finding);
	name_peer(&gathered, &finding);
	finding_set_delay(&finding, gathered.delay_us);
	finding_set_period(&finding, gathered.all.first_at, gathered.all.last_at);
	find_periods(conclusion, &finding);
	finding_weigh_samples(&finding, 5, 20);
	finding_weigh_gaps(&finding, spread.missed, spread.requests);
	if (gathered.all.sum_us > 0)
		finding_weigh_opaque(&finding, spread.opaque);
	deadlines_merge(&conclusion->deadlines, &gathered.all.endings.deadlines);
	conclusion->cause_weights_us[cause] =
		MAX(conclusion->cause_weights_us[cause], gathered.weight_us);
	conclusion_rank(conclusion, &finding, gathered.weight_us);
}

static void find_causes(struct conclusion *conclusion)
{
	for (int cause = CAUSE_HEALTHY + 1; cause < CAUSE_COUNT; cause++)
		find_cause(conclusion, cause);
}

/* What is common in a suspect is a finding, however small a part of its node's callbacks it has. */
static void find_causes_of_suspects(struct conclusion *conclusion)
{
	const struct suspects *suspects = conclusion->suspects;
	const struct fleet *fleet = conclusion->fleet;
	struct fleet *stand_ins = memory_checked(calloc(1, sizeof(*stand_ins)));
	struct blame blames[SUSPECTS_MAX], *of_hosts = conclusion->blames;

	stand_ins->scope = fleet->scope;
	stand_ins->zone = fleet->zone;
	for (const struct suspect *suspect = suspects->list;
	     suspect < suspects->list + suspects->count; suspect++) {
		struct blame *blame = &blames[stand_ins->host_count];

		if (!suspect->replica && !suspect->cohort.is_witnessed)
			continue;
		*blame = suspect->blame;
		for (int i = 0; i < SYMPTOM_COUNT; i++)
			if (conclusion_cause_of(conclusion, suspect_first(suspect), i))
				blame->causes[i] = CAUSE_HEALTHY;
		stand_ins->hosts[stand_ins->host_count++] = suspect->stand_in;
	}
	conclusion->fleet = stand_ins;
	conclusion->blames = blames;
	find_causes(conclusion);
	conclusion->fleet = fleet;
	conclusion->blames = of_hosts;
	free(stand_ins);
}

static struct finding clock_finding(const struct host *host, const struct clock_opinion *opinion)
{
	struct finding finding = finding_new(opinion->cause);

	memcpy(finding.host, host->name, sizeof(finding.host));
	memcpy(finding.evidence, opinion->evidence, sizeof(finding.evidence));
	if (opinion->next)
		snprintf(finding.next, sizeof(finding.next), "%s", opinion->next);
	finding.confidence = opinion->confidence;
	finding.callbacks = opinion->callbacks;
	finding.offset_us = opinion->offset_us;
	finding_set_period(&finding, host_all(host)->first_at, host_all(host)->last_at);
	return finding;
}

size_t findings_of_clock(const struct fleet *fleet, const struct host *host,
			 struct finding found[HOST_CLOCK_FINDINGS_MAX], struct verdict *to_warn)
{
	struct clock_opinion offset, zone;
	size_t count = 0;

	clocks_judge_offset(fleet, host, &offset);
	clocks_judge_zone(host, &zone);
	if (offset.cause)
		found[count++] = clock_finding(host, &offset);
	else if (offset.doubt[0] && to_warn)
		wording_add(verdict_add_warning(to_warn), "%s", offset.doubt);
	if (zone.cause && offset.cause != CAUSE_ZONE_MISMATCH)
		found[count++] = clock_finding(host, &zone);
	return count;
}

/*
 * A wrong clock delays nothing by itself, and blame.c has cleared the lateness that it feigns. So
 * it weighs under a microsecond, and is ranked only among other clocks.
 */
static void find_wrong_clock(struct conclusion *conclusion, const struct host *host)
{
	struct finding found[HOST_CLOCK_FINDINGS_MAX];
	size_t count = findings_of_clock(conclusion->fleet, host, found, conclusion->verdict);

	for (size_t i = 0; i < count; i++)
		conclusion_rank(conclusion, &found[i],
				(double)lags_size_us(found[i].offset_us) / (double)INT64_MAX);
}

void findings_conclude(const struct fleet *hosts, const struct replicas *replicas,
		       struct verdict *verdict)
{
	struct fleet *fleet = fleet_sorted(hosts);
	struct replicas settled = replicas_settled(replicas);
	struct suspects *suspects = suspects_find(fleet, &settled);
	struct conclusion conclusion = {.fleet = fleet, .verdict = verdict, .suspects = suspects};

	memset(verdict, 0, sizeof(*verdict));
	verdict->scope = fleet->scope;
	verdict->zone = fleet->zone;
	conclusion.blames =
		memory_checked(calloc(MAX(fleet->host_count, 1), sizeof(*conclusion.blames)));
	for (size_t i = 0; i < fleet->host_count; i++) {
		const struct host *host = fleet->hosts[i];

		verdict->callbacks += host_all(host)->count - host->behind;
		verdict->other_requests += host->others;
		blame_assign(fleet, host, &conclusion.blames[i]);
	}
	find_causes(&conclusion);
	find_causes_of_suspects(&conclusion);
	for (size_t i = 0; i < fleet->host_count; i++) {
		instances_find_slow(&conclusion, i);
		find_wrong_clock(&conclusion, fleet->hosts[i]);
	}
	slow_replicas_name(&conclusion);
	absence_find(&conclusion);
	if (!verdict->meaning[0])
		wording_add(verdict->meaning, "%s%s", verdict->findings[0].meaning,
			    conclusion_scope_doubt(&conclusion));
	warnings_add(&conclusion);
	free(conclusion.blames);
	suspects_free(suspects);
	replicas_free_settled(&settled);
	free(fleet);
}
