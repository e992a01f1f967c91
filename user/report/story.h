/* A verdict as the HTML report tells it: numbered findings, and wrong clocks apart from them. */
#pragma once

#include "diagnose/diagnosis.h"

struct story_part {
	const struct finding *finding;
	/* When it happened, in order of time. */
	const struct finding_period *periods;
	size_t period_count;
};

struct story {
	struct verdict verdict;
	/* What went wrong for payments. The page calls parts[i] number i + 1. */
	size_t part_count;
	struct story_part parts[DIAGNOSIS_FINDINGS_MAX];
	/* Every host's, by its name, also where the verdict had no room for them. */
	size_t clock_count;
	struct finding *clocks;
};

struct story *story_new(void);
void story_free(struct story *story);

/* Call it once, after the diagnosis has had every record. */
void story_tell(struct story *story, const struct diagnosis *diagnosis);

/* The first in `clocks` of a host, or of any host for NULL; else NULL. */
const struct finding *story_wrong_clock(const struct story *story, const char *host);
/* Whether two hosts' times can be compared, given their wrong clocks, of which either may be NULL.
 */
bool story_clocks_agree(const struct finding *a, const struct finding *b);
/* Whether a wrong clock or zone bends a lag: it has a sender's time at one end only. */
bool story_can_bend(enum lag lag);
