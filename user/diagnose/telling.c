#include "diagnose/telling.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/timestamp.h"
#include "diagnose/wording.h"

static bool have_one_place(const struct finding *a, const struct finding *b)
{
	return !strcmp(TELLING_PLACE(a), TELLING_PLACE(b));
}

/* The finding inside which this one is told, or NULL. */
static const struct finding *cause_of(const struct verdict *verdict, const struct finding *finding)
{
	const struct finding *shared = NULL;

	for (const struct finding *cause = verdict->findings;
	     cause < verdict->findings + verdict->finding_count; cause++) {
		if (!set_has(&finding->sums_up, cause->cause))
			continue;
		if (have_one_place(cause, finding))
			return cause;
		if (!shared && (!*cause->host || !strcmp(cause->host, finding->host)) &&
		    (!*cause->container.name || !*finding->container.name))
			shared = cause;
	}
	return shared;
}

size_t telling_order(const struct verdict *verdict,
		     const struct finding *told[DIAGNOSIS_FINDINGS_MAX])
{
	bool is_told[DIAGNOSIS_FINDINGS_MAX] = {0};
	size_t count = 0;

	for (size_t i = 0; i < verdict->finding_count; i++) {
		const struct finding *finding =
			cause_of(verdict, &verdict->findings[i]) ?: &verdict->findings[i];

		if (!is_told[finding - verdict->findings])
			told[count++] = finding;
		is_told[finding - verdict->findings] = true;
	}
	return count;
}

const struct finding *telling_next_instance(const struct verdict *verdict,
					    const struct finding *cause,
					    const struct finding *previous)
{
	for (const struct finding *finding = previous ? previous + 1 : verdict->findings;
	     finding < verdict->findings + verdict->finding_count; finding++)
		if (cause_of(verdict, finding) == cause)
			return finding;
	return NULL;
}

char *telling_instance(char out[DIAGNOSIS_TEXT_SIZE], const struct finding *instance,
		       const struct finding *cause)
{
	/* Where several places share the cause, each one's own figures are news. */
	bool is_repeat = have_one_place(instance, cause) || instance->callbacks == cause->callbacks;
	size_t from = is_repeat ? instance->repeats_from : 0;
	const char *rest = instance->evidence + (is_repeat ? instance->repeats_to : 0);

	*out = '\0';
	wording_add(out, "%c%s (instance_slow%s, %s confidence).",
		    toupper((unsigned char)*instance->meaning), instance->meaning + 1,
		    TELLING_PLACE(instance), confidence_name(instance->confidence));
	if (from)
		wording_add(out, "%.*s", (int)from, instance->evidence);
	if (*rest)
		wording_add(out, "%s", rest + (*rest == ' '));
	wording_add(out, "%s", instance->next);
	return out;
}

char *telling_when(char out[DIAGNOSIS_TEXT_SIZE], const struct finding *finding,
		   const struct zone *zone)
{
	const struct finding_period *last = &finding->periods[finding->period_count - 1];
	bool has_strays =
		finding->first_at < finding->periods[0].from_at || finding->last_at > last->to_at;

	*out = '\0';
	if (has_strays || finding->period_count > 1)
		wording_add(out, "Mostly");
	for (const struct finding_period *period = finding->periods; period <= last; period++) {
		const char *text = TIMESTAMP_PERIOD(period->from_at, period->to_at, zone);

		/* A date is given once. */
		if (period > finding->periods &&
		    !strncmp(text, TIMESTAMP_PLAIN(period[-1].to_at, zone), TIMESTAMP_PLAIN_TIME))
			text += TIMESTAMP_PLAIN_TIME;
		wording_add(out, "%s%s", text,
			    period == last	 ? ""
			    : period + 1 == last ? " and"
						 : ",");
	}
	return out;
}

char *telling_place(char out[TELLING_PLACE_SIZE], const struct finding *finding)
{
	char place[FINDING_PLACE_SIZE];

	*out = '\0';
	if (*finding_place(finding, place))
		snprintf(out, TELLING_PLACE_SIZE, " %s %s", *finding->container.name ? "in" : "on",
			 place);
	return out;
}
