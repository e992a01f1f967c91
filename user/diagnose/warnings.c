#include "diagnose/warnings.h"

#include <inttypes.h>

#include "base/timestamp.h"
#include "diagnose/advice.h"
#include "diagnose/whereabouts.h"
#include "diagnose/wording.h"

static void warn_of_gaps(const struct conclusion *conclusion)
{
	const struct fleet *fleet = conclusion->fleet;
	struct verdict *verdict = conclusion->verdict;
	int64_t lost = 0, unseen = 0, ambiguous = 0, undone = 0, purges = 0;
	struct occurrences failovers = {0};

	for (size_t i = 0; i < fleet->host_count; i++) {
		const struct host *host = fleet->hosts[i];

		lost += host_lost(host);
		unseen += host_unseen(host);
		ambiguous += host->ambiguous;
		undone += host->undone;
		purges += host->purges;
		occurrences_merge(&failovers, &host->failovers);
		if (!host_all(host)->count && !host->purges && verdict->callbacks)
			wording_add(verdict_add_warning(verdict), "No callback was recorded on %s.",
				    host->name);
	}
	if (fleet->left_out)
		wording_add_for(
			verdict_add_warning(verdict), fleet->left_out,
			"%" PRId64
			" record{s} {was|were} left out: a diagnosis takes %d hosts at most.",
			fleet->left_out, FLEET_HOSTS_MAX);
	if (lost && verdict->callbacks)
		wording_add_for(
			verdict_add_warning(verdict), lost,
			"%" PRId64
			" event{s} {was|were} lost while tracing, so some callbacks are missing or incomplete.",
			lost);
	if (purges && verdict->findings[0].cause != CAUSE_CANNOT_SEE)
		wording_add(verdict_add_warning(verdict),
			    "Some callbacks of this period were purged, and are not judged.");
	if (unseen && verdict->findings[0].cause != CAUSE_CANNOT_SEE)
		wording_add_for(
			verdict_add_warning(verdict), unseen,
			"%" PRId64
			" connection{s} or request{s} could not be read; `hooklag doctor` says why.",
			unseen);
	if (ambiguous)
		wording_add_for(
			verdict_add_warning(verdict), ambiguous,
			"%" PRId64
			" callback{s} could not be joined to the app's side, as identical requests were in flight together.",
			ambiguous);
	if (undone && (double)undone >= FINDING_SHARE * (double)verdict->callbacks)
		wording_add_for(
			verdict_add_warning(verdict), undone,
			"%" PRId64
			" acknowledged callback{s} {was|were} not seen done: still queued, or the --done probe did not fire.",
			undone);
	if (failovers.count) {
		char *text = verdict_add_warning(verdict);

		wording_add_for(
			text, failovers.count,
			"%" PRId64
			" callback{s} needed a second try of an upstream, at little cost so far.",
			failovers.count);
		advice_add_evidence(text, failovers.signs);
		wording_subjects(text, SUBJECT_UPSTREAM, &failovers.subjects);
		whereabouts_of_failovers(conclusion, failovers.count, text);
	}
	if (fleet->baseline_callbacks != NUMBER_NULL &&
	    fleet->baseline_callbacks < BASELINE_SAMPLES_MIN)
		wording_add_for(verdict_add_warning(verdict), fleet->baseline_callbacks,
				"The baseline has %" PRId64
				" callback{s} and needs %d, so the default limits apply.",
				fleet->baseline_callbacks, BASELINE_SAMPLES_MIN);
}

static void warn_of_replicas(const struct suspects *suspects, struct verdict *verdict)
{
	const struct replicas *replicas = suspects->replicas;
	int64_t unnamed = suspects->left_out + replicas->forgotten_outliers;

	if (unnamed)
		wording_add_for(
			verdict_add_warning(verdict), unnamed,
			"%" PRId64
			" more replica{s} {was|were} worse than {its|their} peers; only the worst %d are named.",
			unnamed, SUSPECTS_MAX);
	if (replicas->forgotten)
		wording_add_for(
			verdict_add_warning(verdict), replicas->forgotten,
			"Only %zu containers are kept at once. On %" PRId64
			" occasion{s}, one that had long been unseen was compared with its peers and then forgotten. Its callbacks still count for its host.",
			replicas->capacity, replicas->forgotten);
}

static void warn_of_clocks(const struct fleet *fleet, enum clock_state state, const char *what,
			   struct verdict *verdict)
{
	const char *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < fleet->host_count; i++) {
		const struct host *host = fleet->hosts[i];

		if (host->clock.latest.state == state && !count++)
			first = host->name;
	}
	if (!count)
		return;

	char *text = verdict_add_warning(verdict);

	wording_add(text,
		    "The clock of %s is %s. `hooklag clock --ntp SERVER` measures its offset.",
		    first, what);
	if (count > 1)
		wording_add(text, "The same goes for %zu more.", count - 1);
}

static void warn_of_scope(const struct conclusion *conclusion)
{
	const struct fleet *fleet = conclusion->fleet;
	struct verdict *verdict = conclusion->verdict;
	struct occurrences lookalikes = {0};
	int64_t failed = 0, repeats = 0;

	if (conclusion_is_opaque(conclusion))
		wording_add(
			verdict_add_warning(verdict),
			"No request could be read, so every request on the port is judged, by its times alone; `hooklag doctor` says why.");
	else if (fleet->scope == SCOPE_UNRECOGNISED && verdict->callbacks)
		wording_add(verdict_add_warning(verdict), "%s", SCOPE_UNRECOGNISED_NOTE);
	for (size_t i = 0; i < fleet->host_count; i++) {
		occurrences_merge(&lookalikes, &fleet->hosts[i]->lookalikes);
		failed += fleet->hosts[i]->lookalikes_failed;
		repeats += fleet->hosts[i]->unjoined_repeats;
	}
	if (lookalikes.count) {
		char *text = verdict_add_warning(verdict);

		wording_add_for(
			text, lookalikes.count,
			"%" PRId64
			" POST{s} with no provider or id {was|were} not judged, though {its|their} path suggests {a callback|callbacks}; %" PRId64
			"{ of them} failed.",
			lookalikes.count, failed);
		wording_subjects(text, SUBJECT_PATH, &lookalikes.subjects);
		wording_add_for(
			text, lookalikes.count,
			"If {it is a callback|they are callbacks}, give --path, or trace with --id.");
	}
	if (repeats)
		wording_add_for(
			verdict_add_warning(verdict), repeats,
			"%" PRId64
			" event{s} {was|were} acknowledged both through a proxy and on another host. Whether {that|each} is one attempt or two is unknown, so they count as two, and not as duplicates.",
			repeats);
}

static int64_t count_pressed(const struct provider_deadlines *of)
{
	return of ? of->counts[DEADLINE_NEAR] + of->counts[DEADLINE_PASSED] +
			       of->counts[DEADLINE_LEFT_AT]
		  : 0;
}

/* A time-out matters even where it is rare, or where a baseline makes that slowness usual. */
static void warn_of_deadlines(const struct conclusion *conclusion)
{
	struct deadlines all = {0};

	for (size_t i = 0; i < conclusion->fleet->host_count; i++)
		deadlines_merge(&all, &conclusion->fleet->hosts[i]->deadlines);
	for (const struct provider_deadlines *of = all.of; of < all.of + all.count; of++) {
		if (count_pressed(of) <=
		    count_pressed(deadlines_find(&conclusion->deadlines, of->provider)))
			continue;

		char *text = verdict_add_warning(conclusion->verdict);

		wording_add(text,
			    "In all, %" PRId64
			    " of %s's callbacks took most of its time-out, or more.",
			    count_pressed(of), of->provider);
		wording_deadlines(text, of);
	}
}

/* One refused callback is one late payment, however small a share of the traffic it is. */
static void warn_of_rare_symptom(const struct conclusion *conclusion, enum symptom symptom)
{
	const struct fleet *fleet = conclusion->fleet;
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];
	struct sample sample = {0};
	const struct occurrences *seen = &sample.seen;
	bool common = false, strangers = false, of_site = false;

	for (size_t i = 0; i < fleet->host_count; i++) {
		host_sample(fleet->hosts[i], HOST_WHOLE, symptom, &sample);
		common |= prevalence_judge(fleet->hosts[i], symptom).tallies != 0;
		of_site |= set_has(&conclusion->blames[i].of_site, symptom);
		strangers |= prevalence_are_strangers(fleet->hosts[i], symptom);
	}
	/* A common symptom that was not reported has been explained by another finding. */
	if (!seen->count || (common && !of_site) || seen->excused == seen->count ||
	    (strangers && rule->browsers_cause) ||
	    (rule->limit_us && !endings_cut(&seen->endings) &&
	     seen->max_us / 4 < fleet->limits.of[symptom].limit_us))
		return;

	char *text = verdict_add_warning(conclusion->verdict);

	if (strangers)
		wording_add(text, "Likely scanners, from many addresses that each gave up:");
	else if (of_site)
		wording_add(text, "Not known to be callbacks:");
	else
		wording_add(text, "Too few for a finding of %s:", cause_name(rule->cause));
	wording_symptom(text, fleet, symptom, &sample);
	advice_add_evidence(text, seen->signs);
	wording_subjects(text, rule->subject, &seen->subjects);
	whereabouts_of_symptom(conclusion, symptom, text);
	if (seen->first_at)
		wording_add(text, "When: %s.",
			    TIMESTAMP_PERIOD(seen->first_at, seen->last_at, fleet->zone));
}

void warnings_add(const struct conclusion *conclusion)
{
	const struct fleet *fleet = conclusion->fleet;
	struct verdict *verdict = conclusion->verdict;

	warn_of_clocks(fleet, CLOCK_STATE_STALE,
		       "stale: no NTP daemon has updated it for over an hour", verdict);
	warn_of_clocks(fleet, CLOCK_STATE_UNSYNCED, "unsynced: no NTP daemon vouches for it",
		       verdict);
	warn_of_scope(conclusion);
	warn_of_gaps(conclusion);
	warn_of_replicas(conclusion->suspects, verdict);
	warn_of_deadlines(conclusion);
	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
		if (catalogue_symptoms[symptom].cause && !set_has(&conclusion->reported, symptom))
			warn_of_rare_symptom(conclusion, symptom);
}
