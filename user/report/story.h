/* A verdict as the HTML report tells it: numbered findings, and wrong clocks apart from them. */
#pragma once

#include "diagnose/diagnosis.h"

#define STORY_PERIODS_MAX 8

/* From the arrival of its first callback to that of its last, which may be the same one. */
struct story_period {
	int64_t from_at, to_at;
	int64_t callbacks;
};

struct story_part {
	const struct finding *finding;
	size_t period_count;
	struct story_period periods[STORY_PERIODS_MAX]; /* in order of time */
};

struct story {
	struct verdict verdict;
	/* What went wrong for payments. The page calls parts[i] number i + 1, at #finding-NUMBER.
	 */
	size_t part_count;
	struct story_part parts[DIAGNOSIS_FINDINGS_MAX];
};

struct story *story_new(void);
void story_free(struct story *story);

/* Call it once, after the diagnosis has had every record. */
void story_tell(struct story *story, const struct diagnosis *diagnosis);

/* The clock_drift or zone_mismatch of a host, or of any host for NULL; else NULL. */
const struct finding *story_wrong_clock(const struct story *story, const char *host);
/* Whether a wrong clock or zone bends a lag: it has a sender's time at one end only. */
bool story_can_bend(enum lag lag);
