#include "diagnose/occurrences.h"

#include <sys/param.h>

void occurrences_note_time(struct occurrences *occurrences, int64_t at)
{
	if (at <= 0)
		return;
	if (!occurrences->first_at || at < occurrences->first_at)
		occurrences->first_at = at;
	occurrences->last_at = MAX(occurrences->last_at, at);
}

void occurrences_add_duration(struct occurrences *occurrences, int64_t duration_us)
{
	occurrences->sum_us += (double)duration_us;
	occurrences->max_us = MAX(occurrences->max_us, duration_us);
}

void occurrences_merge(struct occurrences *into, const struct occurrences *from)
{
	into->count += from->count;
	into->repeats += from->repeats;
	into->excused += from->excused;
	into->zoned += from->zoned;
	into->retries += from->retries;
	into->sum_us += from->sum_us;
	into->max_us = MAX(into->max_us, from->max_us);
	occurrences_note_time(into, from->first_at);
	occurrences_note_time(into, from->last_at);
	into->usual_us += from->usual_us;
	into->usual_p95_us = MAX(into->usual_p95_us, from->usual_p95_us);
	subjects_merge(&into->subjects, &from->subjects);
	for (int i = 0; i < SIGN_COUNT; i++)
		into->signs[i] += from->signs[i];
	endings_merge(&into->endings, &from->endings);
}

int64_t occurrences_mean_us(const struct occurrences *occurrences, int64_t samples)
{
	double mean_us = MAX(occurrences->sum_us, 0) / (double)MAX(samples, 1);

	return mean_us < (double)occurrences->max_us ? (int64_t)mean_us : occurrences->max_us;
}
