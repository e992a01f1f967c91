#include "diagnose/warnings.h"

#include <inttypes.h>

#include "diagnose/prevalence.h"
#include "diagnose/wording.h"

static void warn_of_gaps(const struct fleet *fleet, struct verdict *verdict)
{
	int64_t lost = 0, unseen = 0, ambiguous = 0, undone = 0;
	struct occurrences failovers = {0};

	for (size_t i = 0; i < fleet->host_count; i++) {
		const struct host *host = fleet->hosts[i];

		lost += host_lost(host);
		unseen += host_unseen(host);
		ambiguous += host->ambiguous;
		undone += host->undone;
		occurrences_merge(&failovers, &host->failovers);
		if (!host->all.count && verdict->callbacks)
			wording_add(verdict_add_warning(verdict), "No callback was recorded on %s.",
				    host->name);
	}
	if (fleet->left_out)
		wording_add(verdict_add_warning(verdict),
			    "%" PRId64
			    " records were left out: a diagnosis takes %d hosts at most.",
			    fleet->left_out, FLEET_HOSTS_MAX);
	if (lost && verdict->callbacks)
		wording_add(
			verdict_add_warning(verdict),
			"%" PRId64
			" events were lost while tracing, so some callbacks are missing or incomplete.",
			lost);
	if (unseen && verdict->findings[0].cause != CAUSE_CANNOT_SEE)
		wording_add(verdict_add_warning(verdict),
			    "%" PRId64 " connections could not be read; `hooklag doctor` says why.",
			    unseen);
	if (ambiguous)
		wording_add(
			verdict_add_warning(verdict),
			"%" PRId64
			" callbacks could not be joined to the app's side, as identical requests were in flight together.",
			ambiguous);
	if (undone && (double)undone >= FINDING_SHARE * (double)verdict->callbacks)
		wording_add(
			verdict_add_warning(verdict),
			"%" PRId64
			" acknowledged callbacks were not seen done: still queued, or the --done probe did not fire.",
			undone);
	if (failovers.count) {
		char *text = verdict_add_warning(verdict);

		wording_add(text,
			    "%" PRId64
			    " callbacks needed a second upstream, at little cost so far.",
			    failovers.count);
		wording_subjects(text, SUBJECT_UPSTREAM, &failovers.subjects);
	}
	if (fleet->baseline_callbacks != NUMBER_NULL &&
	    fleet->baseline_callbacks < BASELINE_SAMPLES_MIN)
		wording_add(verdict_add_warning(verdict),
			    "The baseline has %" PRId64
			    " callbacks and needs %d, so the default limits apply.",
			    fleet->baseline_callbacks, BASELINE_SAMPLES_MIN);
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

/* One refused callback is one late payment, however small a share of the traffic it is. */
static void warn_of_rare_symptoms(const struct fleet *fleet, const struct set *reported,
				  struct verdict *verdict)
{
	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++) {
		const struct symptom_rule *rule = &catalogue_symptoms[symptom];
		struct occurrences seen = {0};
		int64_t population = 0;
		bool common = false, scanners = false;

		if (!rule->cause || set_has(reported, symptom))
			continue;
		for (size_t i = 0; i < fleet->host_count; i++) {
			occurrences_merge(&seen, &fleet->hosts[i]->symptoms[symptom]);
			population += host_population(fleet->hosts[i], symptom);
			common |= prevalence_judge(fleet, fleet->hosts[i], symptom).found;
			scanners |= prevalence_are_scanners(fleet->hosts[i], symptom);
		}
		/* A common symptom that was not reported has been explained by another finding. */
		if (!seen.count || common || seen.excused == seen.count ||
		    (rule->limit_us && seen.max_us / 4 < fleet->limits[symptom].limit_us))
			continue;

		char *text = verdict_add_warning(verdict);

		wording_add(text,
			    scanners ? "Likely scanners, from many addresses that each gave up:"
				     : "Too few for a finding:");
		wording_symptom(text, fleet, symptom, &seen, population);
		wording_subjects(text, rule->subject, &seen.subjects);
	}
}

void warnings_add(const struct fleet *fleet, const struct set *reported, struct verdict *verdict)
{
	warn_of_clocks(fleet, CLOCK_STATE_STALE,
		       "stale: no NTP daemon has updated it for over an hour", verdict);
	warn_of_clocks(fleet, CLOCK_STATE_UNSYNCED, "unsynced: no NTP daemon vouches for it",
		       verdict);
	warn_of_gaps(fleet, verdict);
	warn_of_rare_symptoms(fleet, reported, verdict);
}
