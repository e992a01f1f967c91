/* A verdict in the making, shared by the files that each add a kind of finding to it. */
#pragma once

#include "diagnose/suspects.h"
#include "diagnose/verdict.h"

struct conclusion {
	const struct fleet *fleet;
	struct verdict *verdict;
	double weights_us[DIAGNOSIS_FINDINGS_MAX];
	struct blame *blames; /* of each host */
	const struct suspects *suspects;
	struct set reported;	    /* the symptoms that are part of a finding */
	struct deadlines deadlines; /* those that the findings name */
	double cause_weights_us[CAUSE_COUNT];
};

/* It has high confidence, the cause's own next step, and nulls. */
struct finding finding_new(enum cause cause);
/* It has one period, until when.h finds better ones. A `first_at` of 0 is no time. */
void finding_set_period(struct finding *finding, int64_t first_at, int64_t last_at);
void finding_set_delay(struct finding *finding, double delay_us);

/* These lower the confidence, for few callbacks and for what was missed, and say why. */
void finding_weigh_samples(struct finding *finding, int64_t for_medium, int64_t for_high);
void finding_weigh_gaps(struct finding *finding, int64_t missed, int64_t requests);
/* `opaque` of the requests on the finding's hosts were timed from encrypted records. */
void finding_weigh_opaque(struct finding *finding, int64_t opaque);

/* Whether every request that is judged is opaque. */
bool conclusion_is_opaque(const struct conclusion *conclusion);
/* What the verdict's meaning ends with where it is not known to be of callbacks; or "". */
const char *conclusion_scope_doubt(const struct conclusion *conclusion);

/* The cause that the replica's own host was given for the symptom, if any. */
enum cause conclusion_cause_of(const struct conclusion *conclusion, const struct replica *replica,
			       enum symptom symptom);

/* Inserts a finding by its weight, and above any that weighs the same. */
void conclusion_rank(struct conclusion *conclusion, const struct finding *finding,
		     double weight_us);
/* Inserts an instance_slow just above the findings that it sums up, which weigh up to `parts_us`.
 */
void conclusion_rank_summary(struct conclusion *conclusion, const struct finding *finding,
			     double weight_us, double parts_us);
