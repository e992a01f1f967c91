/* How often something was seen, for how long, when, and with what subjects. */
#pragma once

#include <stdint.h>

#include "diagnose/endings.h"
#include "diagnose/signs.h"
#include "diagnose/subjects.h"

struct occurrences {
	int64_t count;
	int64_t repeats; /* of those, the ones that another symptom of the same cause has counted */
	int64_t excused; /* of those, the ones that an earlier attempt explains */
	int64_t zoned;	 /* of those, the ones that are late by whole hours */
	int64_t retries; /* of those, the ones whose next attempt was seen */
	double sum_us;	 /* the durations, or the waits for those next attempts */
	int64_t max_us;
	double usual_us;	   /* of sum_us, what a baseline expects */
	int64_t usual_p95_us;	   /* the highest of the baselines that applied */
	int64_t first_at, last_at; /* 0 until one is known */
	struct subjects subjects;
	int64_t signs[SIGN_COUNT];
	struct endings endings;
};

void occurrences_note_time(struct occurrences *occurrences, int64_t at);
void occurrences_add_duration(struct occurrences *occurrences, int64_t duration_us);
void occurrences_merge(struct occurrences *into, const struct occurrences *from);
/* `sum_us` over `samples`, and never above the maximum. */
int64_t occurrences_mean_us(const struct occurrences *occurrences, int64_t samples);
