/* What a reader should know beside the findings: what was missed, and what fell short of one. */
#include <inttypes.h>
#include <string.h>

#include "diagnose/state.h"

char *warnings_next(struct verdict *verdict)
{
	/* Past the limit, sentences join the last warning while it has room. */
	if (verdict->warning_count < DIAGNOSIS_WARNINGS_MAX)
		verdict->warning_count++;
	return verdict->warnings[verdict->warning_count - 1];
}

static void warn_of_gaps(const struct diagnosis *diagnosis, struct verdict *verdict)
{
	int64_t lost = 0, unseen = 0, ambiguous = 0, undone = 0;
	struct tally failovers = {0};

	for (size_t i = 0; i < diagnosis->host_count; i++) {
		const struct host *host = diagnosis->hosts[i];

		lost += host_lost(host);
		unseen += host_unseen(host);
		ambiguous += host->ambiguous;
		undone += host->undone;
		tally_merge(&failovers, &host->failovers);
		if (!host->all.count && verdict->callbacks)
			wording_add(warnings_next(verdict), "No callback was recorded on %s.",
				    host->name);
	}
	if (diagnosis->left_out)
		wording_add(warnings_next(verdict),
			    "%" PRId64
			    " records were left out: a diagnosis takes %d hosts at most.",
			    diagnosis->left_out, HOSTS_MAX);
	if (lost && verdict->callbacks)
		wording_add(
			warnings_next(verdict),
			"%" PRId64
			" events were lost while tracing, so some callbacks are missing or incomplete.",
			lost);
	if (unseen && verdict->findings[0].cause != CAUSE_CANNOT_SEE)
		wording_add(warnings_next(verdict),
			    "%" PRId64 " connections could not be read; `hooklag doctor` says why.",
			    unseen);
	if (ambiguous)
		wording_add(
			warnings_next(verdict),
			"%" PRId64
			" callbacks could not be joined to the app's side, as identical requests were in flight together.",
			ambiguous);
	if (undone && (double)undone >= FINDING_SHARE * (double)verdict->callbacks)
		wording_add(
			warnings_next(verdict),
			"%" PRId64
			" acknowledged callbacks were not seen done: still queued, or the --done probe did not fire.",
			undone);
	if (failovers.count) {
		char *text = warnings_next(verdict);

		wording_add(text,
			    "%" PRId64
			    " callbacks needed a second upstream, at little cost so far.",
			    failovers.count);
		wording_subjects(text, SUBJECT_UPSTREAM, &failovers.subjects);
	}
	if (diagnosis->baseline_callbacks != NUMBER_NULL &&
	    diagnosis->baseline_callbacks < BASELINE_SAMPLES_MIN)
		wording_add(warnings_next(verdict),
			    "The baseline has %" PRId64
			    " callbacks and needs %d, so the default limits apply.",
			    diagnosis->baseline_callbacks, BASELINE_SAMPLES_MIN);
}

static void warn_of_clocks(const struct diagnosis *diagnosis, enum clock_state state,
			   const char *what, struct verdict *verdict)
{
	const char *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < diagnosis->host_count; i++) {
		const struct host *host = diagnosis->hosts[i];

		if (host->clock.latest.state == state && !count++)
			first = host->name;
	}
	if (!count)
		return;

	char *text = warnings_next(verdict);

	wording_add(text,
		    "The clock of %s is %s. `hooklag clock --ntp SERVER` measures its offset.",
		    first, what);
	if (count > 1)
		wording_add(text, "The same goes for %zu more.", count - 1);
}

/* One refused callback is one late payment, however small a share of the traffic it is. */
static void warn_of_rare_symptoms(const struct diagnosis *diagnosis, uint64_t reported,
				  struct verdict *verdict)
{
	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++) {
		const struct symptom_rule *rule = &symptom_rules[symptom];
		struct tally tally = {0};
		int64_t population = 0;
		bool common = false, scanners = false;

		if (!rule->cause || reported >> symptom & 1)
			continue;
		for (size_t i = 0; i < diagnosis->host_count; i++) {
			tally_merge(&tally, &diagnosis->hosts[i]->tallies[symptom]);
			population += host_population(diagnosis->hosts[i], symptom);
			common |= rules_judge(diagnosis, diagnosis->hosts[i], symptom).found;
			scanners |= rules_are_scanners(diagnosis->hosts[i], symptom);
		}
		/* A common symptom that was not reported has been explained by another finding. */
		if (!tally.count || common || tally.excused == tally.count ||
		    (rule->limit_us && tally.max_us / 4 < diagnosis->limits[symptom].limit_us))
			continue;

		char *text = warnings_next(verdict);

		wording_add(text,
			    scanners ? "Likely scanners, from many addresses that each gave up:"
				     : "Too few for a finding:");
		wording_symptom(text, diagnosis, symptom, &tally, population);
		wording_subjects(text, rule->subject, &tally.subjects);
	}
}

void warnings_add(const struct diagnosis *diagnosis, uint64_t reported, struct verdict *verdict)
{
	warn_of_clocks(diagnosis, CLOCK_STATE_STALE,
		       "stale: no NTP daemon has updated it for over an hour", verdict);
	warn_of_clocks(diagnosis, CLOCK_STATE_UNSYNCED, "unsynced: no NTP daemon vouches for it",
		       verdict);
	warn_of_gaps(diagnosis, verdict);
	warn_of_rare_symptoms(diagnosis, reported, verdict);
}
