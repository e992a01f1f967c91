/* The times and shares past which callbacks have a symptom, and a symptom is a finding. */
#pragma once

#include "diagnose/catalogue.h"

#define FINDING_SHARE 0.05

struct limit {
	int64_t limit_us;
	int64_t usual_us, usual_p95_us; /* the baseline's p50 and p95, or 0 */
	double share;			/* of the population, that makes a finding */
};

struct limits {
	struct limit of[SYMPTOM_COUNT];
	int64_t usual_handler_us[SHARE_COUNT];
};

static inline void limits_set_defaults(struct limits *limits)
{
	*limits = (struct limits){0};
	for (int i = 0; i < SYMPTOM_COUNT; i++) {
		const struct symptom_rule *rule = &catalogue_symptoms[i];

		limits->of[i].limit_us = rule->limit_us;
		limits->of[i].share = rule->share > 0 ? rule->share : FINDING_SHARE;
	}
}
