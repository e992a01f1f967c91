#include "report/emptiness.h"

#include <stdio.h>
#include <string.h>

#include "base/timestamp.h"
#include "diagnose/occurrences.h"
#include "diagnose/wording.h"

#define NAMES_SIZE (DIAGNOSIS_TEXT_SIZE / 3)

struct holdings {
	const struct store_query *range;
	/* All of the files' callbacks, and those of the period. The subjects are paths. */
	struct occurrences all, in_period;
	struct subjects providers; /* of the period */
};

static void hold(void *context, const struct record *record)
{
	struct holdings *holdings = context;
	const struct callback *callback = &record->callback;
	int64_t at = callback->arrived_at;
	char path[SUBJECT_SIZE];

	occurrences_note_time(&holdings->all, at);
	if (at <= 0 || at < holdings->range->since_at ||
	    (holdings->range->until_at && at >= holdings->range->until_at))
		return;
	occurrences_note_time(&holdings->in_period, at);
	subjects_name(callback, SUBJECT_PATH, path);
	subjects_add(&holdings->in_period.subjects, path, 1);
	subjects_add(&holdings->providers, callback->provider, 1);
}

static bool was_recording(const struct store *store, const struct store_query *range)
{
	size_t count;
	const struct store_period *periods = store_coverage(store, &count);

	for (size_t i = 0; i < count; i++)
		if (periods[i].to_at > range->since_at &&
		    (!range->until_at || periods[i].from_at < range->until_at))
			return true;
	return false;
}

static void explain_period(struct emptiness *emptiness, const struct holdings *holdings,
			   bool is_covered, const struct zone *zone)
{
	const struct store_query *range = holdings->range;
	char *text = emptiness->evidence;

	emptiness->meaning = "these files have no callback in that period";
	emptiness->next = "Give a --since and an --until that take in those times, or other files.";
	if (range->since_at && range->until_at)
		wording_add(text, "No callback was recorded from %s.",
			    TIMESTAMP_PERIOD(range->since_at, range->until_at, zone));
	else
		wording_add(text, "No callback was recorded %s %s.",
			    range->since_at ? "since" : "before",
			    TIMESTAMP_PLAIN(range->since_at ?: range->until_at, zone));
	wording_add(text, "The files hold callbacks from %s.",
		    TIMESTAMP_PERIOD(holdings->all.first_at, holdings->all.last_at, zone));
	if (!is_covered) {
		wording_add(text, "hooklag may not have been recording in that period.");
		return;
	}
	wording_add(text, "hooklag was recording during some or all of that period.");
	emptiness->next =
		"Widen --since and --until. If callbacks were due then, run `hooklag probe URL` from outside to test DNS, the load balancer and the certificate.";
}

static void add_flags(char flags[DIAGNOSIS_TEXT_SIZE], const char *name,
		      const struct store_names *values)
{
	for (size_t i = 0; i < values->count; i++)
		wording_add(flags, "--%s %s", name, values->all[i]);
}

static void explain_filter(struct emptiness *emptiness, struct holdings *holdings,
			   const char *flags, const struct zone *zone)
{
	const struct store_query *range = holdings->range;
	char *text = emptiness->evidence, names[NAMES_SIZE];

	emptiness->meaning = "no callback in these files matches the filter";
	emptiness->next = "Change the filter, or leave it out.";
	wording_add(text, "No callback%s matches %.*s.",
		    range->since_at || range->until_at ? " of that period" : "", NAMES_SIZE, flags);
	wording_add(
		text, "Without the filter there are callbacks from %s.",
		TIMESTAMP_PERIOD(holdings->in_period.first_at, holdings->in_period.last_at, zone));
	if (*subjects_list(&holdings->providers, names, sizeof(names)))
		wording_add(text, "By provider: %s.", names);
	if (*subjects_list(&holdings->in_period.subjects, names, sizeof(names)))
		wording_add(text, "By path: %s.", names);
}

bool emptiness_explain(struct emptiness *emptiness, struct store *store,
		       const struct store_query *range, const struct store_selection *selection,
		       const struct zone *zone)
{
	struct holdings holdings = {.range = range};
	char flags[DIAGNOSIS_TEXT_SIZE] = "";

	*emptiness = (struct emptiness){0};
	add_flags(flags, "path", &selection->paths);
	add_flags(flags, "provider", &selection->providers);
	add_flags(flags, "container", &selection->containers);
	if ((!*flags && !range->since_at && !range->until_at) ||
	    !store_scan_unselected(store, hold, &holdings) || !holdings.all.first_at)
		return false;
	if (!holdings.in_period.first_at)
		explain_period(emptiness, &holdings, was_recording(store, range), zone);
	else if (*flags)
		explain_filter(emptiness, &holdings, flags, zone);
	return emptiness->meaning;
}

void emptiness_amend(struct verdict *verdict, struct store *store, const struct store_query *range,
		     const struct store_selection *selection)
{
	struct finding *finding = &verdict->findings[verdict->finding_count - 1];
	struct emptiness emptiness;

	if (finding->cause != CAUSE_NO_TRAFFIC ||
	    !emptiness_explain(&emptiness, store, range, selection, verdict->zone))
		return;
	finding->meaning = emptiness.meaning;
	memcpy(finding->evidence, emptiness.evidence, sizeof(finding->evidence));
	if (verdict->other_requests)
		wording_add_for(
			finding->evidence, verdict->other_requests,
			"%lld other request{s} came, and {was|were} not recognised as {a callback|callbacks}.",
			(long long)verdict->other_requests);
	snprintf(finding->next, sizeof(finding->next), "%s", emptiness.next);
	if (finding == verdict->findings)
		snprintf(verdict->meaning, sizeof(verdict->meaning), "%s", emptiness.meaning);
}
