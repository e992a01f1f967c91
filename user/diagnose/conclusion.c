#include "diagnose/conclusion.h"

#include <inttypes.h>
#include <sys/param.h>

#include "diagnose/wording.h"

#define DELAY_MAX_US 9e18

struct finding finding_new(enum cause cause)
{
	struct finding finding = {.cause = cause,
				  .meaning = cause_meaning(cause),
				  .noun = "callback",
				  .confidence = CONFIDENCE_HIGH,
				  .delay_us = NUMBER_NULL,
				  .offset_us = NUMBER_NULL,
				  .first_at = NUMBER_NULL,
				  .last_at = NUMBER_NULL};

	wording_add(finding.next, "%s", catalogue_causes[cause].next);
	return finding;
}

void conclusion_rank(struct conclusion *conclusion, const struct finding *finding, double weight_us)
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

void conclusion_rank_summary(struct conclusion *conclusion, const struct finding *finding,
			     double weight_us, double parts_us)
{
	/* The last term orders the instances that share a cause. */
	conclusion_rank(conclusion, finding, MAX(weight_us, parts_us) + weight_us / 1e6);
}

enum cause conclusion_cause_of(const struct conclusion *conclusion, const struct replica *replica,
			       enum symptom symptom)
{
	for (size_t i = 0; i < conclusion->fleet->host_count; i++)
		if (conclusion->blames[i].causes[symptom] &&
		    suspects_concern(conclusion->suspects, conclusion->fleet->hosts[i], replica,
				     symptom))
			return conclusion->blames[i].causes[symptom];
	return CAUSE_HEALTHY;
}

void finding_set_period(struct finding *finding, int64_t first_at, int64_t last_at)
{
	if (!first_at)
		return;
	finding->first_at = first_at;
	finding->last_at = last_at;
	finding->periods[0] = (struct finding_period){first_at, last_at};
	finding->period_count = 1;
}

void finding_weigh_samples(struct finding *finding, int64_t for_medium, int64_t for_high)
{
	if (finding->callbacks >= for_high)
		return;
	finding_cap_confidence(finding, finding->callbacks < for_medium ? CONFIDENCE_LOW
									: CONFIDENCE_MEDIUM);
	if (finding->callbacks < for_medium)
		wording_add(finding->evidence, "That is too few to be sure.");
}

void finding_weigh_gaps(struct finding *finding, int64_t missed, int64_t requests)
{
	if (missed * 100 <= requests)
		return;
	finding_cap_confidence(finding, missed >= requests ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM);
	wording_add(finding->evidence,
		    "Some traffic was lost or unreadable, so this is less sure.");
}

void finding_weigh_opaque(struct finding *finding, int64_t opaque)
{
	/* A few such requests cannot be what a finding about many rests on. */
	if (!opaque || opaque * 10 < finding->callbacks)
		return;
	finding_cap_confidence(finding, CONFIDENCE_MEDIUM);
	wording_add_for(
		finding->evidence, opaque,
		"%" PRId64
		" request{s} {was|were} timed from encrypted records, so {its path and status|their paths and statuses} are unknown: {it|they} may be other than {a callback|callbacks}, and may have been refused.",
		opaque);
}

bool conclusion_is_opaque(const struct conclusion *conclusion)
{
	int64_t opaque = 0;

	for (size_t i = 0; i < conclusion->fleet->host_count; i++)
		opaque += conclusion->fleet->hosts[i]->opaque;
	return opaque && opaque >= conclusion->verdict->callbacks;
}

const char *conclusion_scope_doubt(const struct conclusion *conclusion)
{
	if (conclusion_is_opaque(conclusion))
		return " (timed from encrypted records, so paths and statuses are unknown)";
	return conclusion->fleet->scope == SCOPE_UNRECOGNISED && conclusion->verdict->callbacks
		       ? " (no callback was recognised, so every request was judged)"
		       : "";
}

void finding_set_delay(struct finding *finding, double delay_us)
{
	if (delay_us > 0)
		finding->delay_us = (int64_t)MIN(delay_us, DELAY_MAX_US);
}
