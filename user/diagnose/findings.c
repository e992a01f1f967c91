#include "diagnose/findings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/text.h"
#include "diagnose/blame.h"
#include "diagnose/clocks.h"
#include "diagnose/prevalence.h"
#include "diagnose/warnings.h"
#include "diagnose/wording.h"

#define DELAY_MAX_US 9e18

struct conclusion {
	const struct fleet *fleet;
	struct verdict *verdict;
	double weights_us[DIAGNOSIS_FINDINGS_MAX];
	enum cause (*causes)[SYMPTOM_COUNT]; /* what blame_assign gave for each host */
	struct set reported;		     /* the symptoms that are part of a finding */
	double cause_weights_us[CAUSE_COUNT];
};

static struct finding new_finding(enum cause cause)
{
	struct finding finding = {.cause = cause,
				  .confidence = CONFIDENCE_HIGH,
				  .delay_us = NUMBER_NULL,
				  .offset_us = NUMBER_NULL,
				  .first_at = NUMBER_NULL,
				  .last_at = NUMBER_NULL};

	wording_add(finding.next, "%s", catalogue_causes[cause].next);
	return finding;
}

/* Inserts a finding by its weight, and above any that weighs the same. */
static void rank(struct conclusion *conclusion, const struct finding *finding, double weight_us)
{
	struct verdict *verdict = conclusion->verdict;
	size_t at = verdict->finding_count;

	for (; at > 0 && conclusion->weights_us[at - 1] <= weight_us; at--)
		if (at < DIAGNOSIS_FINDINGS_MAX) {
			verdict->findings[at] = verdict->findings[at - 1];
			conclusion->weights_us[at] = conclusion->weights_us[at - 1];
		}
	if (at == DIAGNOSIS_FINDINGS_MAX)
		return;
	verdict->findings[at] = *finding;
	conclusion->weights_us[at] = weight_us;
	verdict->finding_count = MIN(verdict->finding_count + 1, DIAGNOSIS_FINDINGS_MAX);
}

static void set_period(struct finding *finding, const struct occurrences *seen)
{
	if (!seen->first_at)
		return;
	finding->first_at = seen->first_at;
	finding->last_at = seen->last_at;
}

static void cap_confidence(struct finding *finding, enum confidence most)
{
	finding->confidence = MIN(finding->confidence, most);
}

static void weigh_samples(struct finding *finding, int64_t for_medium, int64_t for_high)
{
	if (finding->callbacks >= for_high)
		return;
	cap_confidence(finding,
		       finding->callbacks < for_medium ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM);
	if (finding->callbacks < for_medium)
		wording_add(finding->evidence, "That is too few to be sure.");
}

static void weigh_gaps(struct finding *finding, int64_t missed, int64_t callbacks)
{
	if (missed * 100 <= callbacks)
		return;
	cap_confidence(finding, missed >= callbacks ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM);
	wording_add(finding->evidence,
		    "Some traffic was lost or unreadable, so this is less sure.");
}

/* One cause, summed over the hosts that have it. */
struct gathered {
	struct occurrences all;
	struct subjects subjects[SUBJECT_KIND_COUNT];
	double weight_us, delay_us;
	int64_t most; /* callbacks with any one symptom */
	const char *caveat;
	struct burst burst;
};

static void gather_symptom(struct conclusion *conclusion, enum symptom symptom,
			   struct finding *finding, struct gathered *gathered)
{
	const struct fleet *fleet = conclusion->fleet;
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];
	struct occurrences seen = {0};
	int64_t population = 0;

	for (size_t i = 0; i < fleet->host_count; i++) {
		const struct host *host = fleet->hosts[i];

		if (conclusion->causes[i][symptom] != finding->cause)
			continue;

		struct burst burst = prevalence_judge(fleet, host, symptom).burst;

		occurrences_merge(&seen, &host->symptoms[symptom]);
		population += host_population(host, symptom);
		if (burst.count > gathered->burst.count)
			gathered->burst = burst;
		if (rule->subject == SUBJECT_HOLDER && !host->symptoms[symptom].subjects.total)
			subjects_merge(&seen.subjects, &host->busy_paths);
	}
	if (!seen.count)
		return;

	double weight_us = prevalence_weight_us(fleet, &seen, symptom);

	set_add(&conclusion->reported, symptom);
	wording_symptom(finding->evidence, fleet, symptom, &seen, population);
	occurrences_merge(&gathered->all, &seen);
	subjects_merge(&gathered->subjects[rule->subject], &seen.subjects);
	gathered->weight_us += weight_us;
	gathered->delay_us += rule->limit_us ? weight_us : seen.sum_us;
	gathered->most = MAX(gathered->most, seen.count);
	if (rule->caveat && rule->cause == finding->cause && weight_us * 2 > gathered->weight_us)
		gathered->caveat = rule->caveat;
}

static bool has_cause(const struct conclusion *conclusion, size_t host, enum cause cause)
{
	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
		if (conclusion->causes[host][symptom] == cause)
			return true;
	return false;
}

/* The queue is where the time went, but a slow handler is why the workers were busy. */
static void point_behind_queue(const struct conclusion *conclusion, size_t host,
			       struct finding *finding)
{
	for (int cause = 0; cause < CAUSE_COUNT; cause++)
		if (catalogue_causes[cause].holds_workers && has_cause(conclusion, host, cause)) {
			finding->next[0] = '\0';
			wording_add(
				finding->next,
				"Start with %s, which keeps the workers busy; the queue may go with it. %s",
				cause_name(cause), catalogue_causes[CAUSE_APP_QUEUE].next);
			return;
		}
}

static void find_cause(struct conclusion *conclusion, enum cause cause)
{
	const struct fleet *fleet = conclusion->fleet;
	struct finding finding = new_finding(cause);
	struct gathered gathered = {0};
	int64_t missed = 0, callbacks = 0;
	size_t hosts = 0;

	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
		gather_symptom(conclusion, symptom, &finding, &gathered);
	if (!gathered.all.count)
		return;
	for (size_t i = 0; i < fleet->host_count; i++) {
		const struct host *host = fleet->hosts[i];

		if (!has_cause(conclusion, i, cause))
			continue;
		snprintf(finding.host, sizeof(finding.host), "%s", hosts++ ? "" : host->name);
		missed += host_lost(host) + host_unseen(host);
		callbacks += host->all.count;
		if (cause == CAUSE_APP_QUEUE)
			point_behind_queue(conclusion, i, &finding);
	}
	if (gathered.burst.count)
		wording_burst(finding.evidence, &gathered.burst);
	for (size_t kind = 0; kind < ARRAY_SIZE(gathered.subjects); kind++)
		wording_subjects(finding.evidence, kind, &gathered.subjects[kind]);
	if (hosts > 1)
		wording_add(finding.evidence, "Seen on %zu of %zu hosts.", hosts,
			    fleet->host_count);
	if (gathered.caveat) {
		wording_add(finding.evidence, "%s", gathered.caveat);
		cap_confidence(&finding, CONFIDENCE_MEDIUM);
	}
	finding.callbacks = MAX(gathered.most, gathered.all.count - gathered.all.repeats);
	if (gathered.delay_us > 0)
		finding.delay_us = (int64_t)MIN(gathered.delay_us, DELAY_MAX_US);
	set_period(&finding, &gathered.all);
	weigh_samples(&finding, 5, 20);
	weigh_gaps(&finding, missed, callbacks);
	conclusion->cause_weights_us[cause] = gathered.weight_us;
	rank(conclusion, &finding, gathered.weight_us);
}

static void find_slow_instance(struct conclusion *conclusion, size_t index)
{
	const struct fleet *fleet = conclusion->fleet;
	const struct host *host = fleet->hosts[index];
	struct finding finding = new_finding(CAUSE_INSTANCE_SLOW);
	struct occurrences own = {0}, peers = {0};
	char symptoms[DIAGNOSIS_TEXT_SIZE] = "";
	double weight_us = 0, rank_us = 0;

	for (int i = 0; i < SYMPTOM_COUNT; i++) {
		enum cause cause = conclusion->causes[index][i];

		if (!cause || !catalogue_symptoms[i].local ||
		    !prevalence_stands_out(fleet, host, i))
			continue;
		wording_symptom(symptoms, fleet, i, &host->symptoms[i], host->all.count);
		occurrences_merge(&own, &host->symptoms[i]);
		finding.callbacks = MAX(finding.callbacks, host->symptoms[i].count);
		weight_us += prevalence_weight_us(fleet, &host->symptoms[i], i);
		rank_us = MAX(rank_us, conclusion->cause_weights_us[cause]);
	}
	if (!own.count)
		return;
	for (size_t i = 0; i < fleet->host_count; i++)
		if (i != index)
			occurrences_merge(&peers, &fleet->hosts[i]->all);
	memcpy(finding.host, host->name, sizeof(finding.host));
	wording_add(finding.evidence,
		    "A callback takes %s on average on %s, and %s on the other hosts. There,",
		    TEXT_DURATION(occurrences_mean_us(&host->all, host->all.count)), host->name,
		    TEXT_DURATION(occurrences_mean_us(&peers, peers.count)));
	wording_add(finding.evidence, "%s", symptoms);
	if (peers.last_at < own.first_at || peers.first_at > own.last_at) {
		wording_add(finding.evidence, "The others were recorded at another time.");
		cap_confidence(&finding, CONFIDENCE_LOW);
	}
	finding.delay_us = (int64_t)MIN(weight_us, DELAY_MAX_US);
	set_period(&finding, &own);
	weigh_samples(&finding, 5, 20);
	weigh_gaps(&finding, host_lost(host), host->all.count);
	/* instance_slow outranks the findings that it sums up. The last term orders slow hosts. */
	rank(conclusion, &finding, MAX(weight_us, rank_us) + weight_us / 1e6);
}

static void rank_clock(struct conclusion *conclusion, const struct host *host,
		       const struct clock_opinion *opinion)
{
	struct finding finding = new_finding(opinion->cause);
	double size_us = (double)lags_size_us(opinion->offset_us);

	memcpy(finding.host, host->name, sizeof(finding.host));
	memcpy(finding.evidence, opinion->evidence, sizeof(finding.evidence));
	finding.confidence = opinion->confidence;
	finding.callbacks = opinion->callbacks;
	finding.offset_us = opinion->offset_us;
	set_period(&finding, &host->all);
	/* A wrong clock outranks provider_late, because it distorts the lags that show that. */
	rank(conclusion, &finding,
	     size_us * (double)MAX(opinion->callbacks, 1) +
		     conclusion->cause_weights_us[CAUSE_PROVIDER_LATE]);
}

static void find_wrong_clock(struct conclusion *conclusion, const struct host *host)
{
	struct clock_opinion offset, zone;

	clocks_judge_offset(conclusion->fleet, host, &offset);
	clocks_judge_zone(host, &zone);
	if (offset.cause)
		rank_clock(conclusion, host, &offset);
	else if (offset.doubt[0])
		wording_add(verdict_add_warning(conclusion->verdict), "%s", offset.doubt);
	if (zone.cause && offset.cause != CAUSE_ZONE_MISMATCH)
		rank_clock(conclusion, host, &zone);
}

static bool is_unreadable(const struct fleet *fleet, enum unseen_reason reason)
{
	for (size_t i = 0; i < fleet->host_count; i++)
		if (set_has(&fleet->hosts[i]->unreadable, reason))
			return true;
	return false;
}

static void describe_blindness(const struct fleet *fleet, struct finding *finding)
{
	static const char *const reasons[] = {
		[UNSEEN_NULL] = "could not be read",
		[UNSEEN_TLS_UNREADABLE] = "used a TLS library that hooklag cannot read",
		[UNSEEN_TLS_OLDER] = "had their TLS set up before tracing began",
		[UNSEEN_IO_URING] = "were read through io_uring",
		[UNSEEN_NOT_HTTP] = "carried something other than HTTP",
		[UNSEEN_SPLICED] = "were spliced on without being read",
		[UNSEEN_32_BIT] = "were served by a 32-bit program",
		[UNSEEN_HTTP2_HEADERS] =
			"carried HTTP/2 requests whose headers could not be decoded",
	};
	ARRAY_COVERS(reasons, UNSEEN_REASON_COUNT);
	int64_t lost = 0, unseen = 0, explained = 0;

	for (size_t i = 0; i < fleet->host_count; i++) {
		lost += host_lost(fleet->hosts[i]);
		unseen += host_unseen(fleet->hosts[i]);
	}
	for (int reason = UNSEEN_REASON_COUNT - 1; reason >= UNSEEN_NULL; reason--) {
		int64_t count = reason ? 0 : unseen - explained;

		for (size_t i = 0; reason && i < fleet->host_count; i++)
			count += fleet->hosts[i]->unseen[reason];
		explained += count;
		if (count)
			wording_add(finding->evidence, "%" PRId64 " connections %s.", count,
				    reasons[reason]);
		else if (is_unreadable(fleet, reason))
			wording_add(finding->evidence, "Any connections to the port %s.",
				    reasons[reason]);
	}
	if (lost)
		wording_add(finding->evidence, "%" PRId64 " events were lost.", lost);
}

/* Tells healthy, no_traffic and cannot_see apart. */
static void find_absence(struct conclusion *conclusion)
{
	const struct fleet *fleet = conclusion->fleet;
	int64_t timed = 0, lost = 0, unseen = 0, strangers = 0, connections = 0;
	struct occurrences all = {0};
	bool unreadable = false, reported = false;

	for (int reason = 0; reason < UNSEEN_REASON_COUNT; reason++)
		unreadable |= is_unreadable(fleet, reason);
	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
		reported |= set_has(&conclusion->reported, symptom);
	for (size_t i = 0; i < fleet->host_count; i++) {
		const struct host *host = fleet->hosts[i];

		occurrences_merge(&all, &host->all);
		timed += host->all.count - host->untimed;
		lost += host_lost(host);
		unseen += host_unseen(host);
		strangers += host->unseen[UNSEEN_NOT_HTTP];
		for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
			if (catalogue_symptoms[symptom].connection)
				connections += host->symptoms[symptom].count;
	}

	bool blind = timed ? unseen - strangers > timed : all.count || lost || unseen || unreadable;

	if (!blind &&
	    (all.count ? conclusion->verdict->finding_count > 0 : reported && connections))
		return;

	struct finding finding = new_finding(blind	 ? CAUSE_CANNOT_SEE
					     : all.count ? CAUSE_HEALTHY
							 : CAUSE_NO_TRAFFIC);

	if (fleet->host_count == 1)
		memcpy(finding.host, fleet->hosts[0]->name, sizeof(finding.host));
	finding.callbacks = all.count;
	set_period(&finding, &all);
	if (blind) {
		wording_add(finding.evidence, "%" PRId64 " callbacks could be timed.", timed);
		describe_blindness(fleet, &finding);
	} else if (all.count) {
		wording_add(
			finding.evidence,
			"%" PRId64
			" callbacks took %s on average and %s at worst. No segment is %s at p95.",
			all.count, TEXT_DURATION(occurrences_mean_us(&all, timed)),
			TEXT_DURATION(all.max_us),
			fleet->baseline_callbacks >= BASELINE_SAMPLES_MIN
				? "well above its baseline"
				: "over 250ms");
		weigh_samples(&finding, 20, 60);
		weigh_gaps(&finding, lost + unseen - strangers, all.count);
	} else if (!fleet->host_count) {
		finding.confidence = CONFIDENCE_LOW;
		wording_add(
			finding.evidence,
			"There is no record of any kind, so hooklag may not have been tracing then.");
	} else {
		wording_add(finding.evidence,
			    "No request was recorded, and nothing was lost or unreadable.");
	}
	rank(conclusion, &finding, -1);
}

void findings_conclude(const struct fleet *fleet, struct verdict *verdict)
{
	struct conclusion conclusion = {.fleet = fleet, .verdict = verdict};

	memset(verdict, 0, sizeof(*verdict));
	conclusion.causes =
		memory_checked(calloc(MAX(fleet->host_count, 1), sizeof(*conclusion.causes)));
	for (size_t i = 0; i < fleet->host_count; i++) {
		verdict->callbacks += fleet->hosts[i]->all.count;
		blame_assign(fleet, fleet->hosts[i], conclusion.causes[i]);
	}
	for (int cause = CAUSE_HEALTHY + 1; cause < CAUSE_COUNT; cause++)
		find_cause(&conclusion, cause);
	for (size_t i = 0; i < fleet->host_count; i++) {
		find_slow_instance(&conclusion, i);
		find_wrong_clock(&conclusion, fleet->hosts[i]);
	}
	find_absence(&conclusion);
	warnings_add(fleet, &conclusion.reported, verdict);
	free(conclusion.causes);
}
