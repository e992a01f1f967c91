/* Limits taken from a period that was known to be good. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/percentile.h"
#include "base/time.h"
#include "diagnose/state.h"

#define USUAL_MAX_US (365 * 86400 * SECOND_US)

struct baseline {
	struct percentiles measured[SYMPTOM_MEASURED_COUNT];
	struct percentiles handler[HANDLER_PART_COUNT];
	struct diagnosis *counts;
};

struct baseline *baseline_new(void)
{
	struct baseline *baseline = calloc(1, sizeof(*baseline));

	if (baseline && (baseline->counts = diagnosis_new()))
		return baseline;
	free(baseline);
	return NULL;
}

void baseline_free(struct baseline *baseline)
{
	if (!baseline)
		return;
	for (int i = 0; i < SYMPTOM_MEASURED_COUNT; i++)
		percentiles_free(&baseline->measured[i]);
	for (int i = 0; i < HANDLER_PART_COUNT; i++)
		percentiles_free(&baseline->handler[i]);
	diagnosis_free(baseline->counts);
	free(baseline);
}

void baseline_add(void *context, const struct record *record)
{
	struct baseline *baseline = context;
	int64_t us[SYMPTOM_MEASURED_COUNT];

	diagnosis_add(baseline->counts, record);
	if (record->type != RECORD_CALLBACK)
		return;
	symptoms_measure(&record->callback, us);
	for (int i = 0; i < SYMPTOM_MEASURED_COUNT; i++)
		percentiles_add(&baseline->measured[i], us[i]);
	for (int i = 0; i < HANDLER_PART_COUNT; i++)
		percentiles_add(&baseline->handler[i], record->callback.handler_us[i]);
}

static int64_t usual_us(const struct percentiles *set, double percent)
{
	int64_t value_us = percentiles_at(set, percent);

	return MIN(MAX(value_us, 0), USUAL_MAX_US);
}

/* The p99 follows a long tail, and the cap keeps an incident in the baseline from hiding one now.
 */
static void take_limit(struct limit *limit, const struct percentiles *set, int64_t margin_us)
{
	int64_t p95_us = usual_us(set, 95), p99_us = usual_us(set, 99);

	if (set->count < BASELINE_SAMPLES_MIN)
		return;
	limit->limit_us = MAX(MIN(MAX(p99_us, p95_us * 3 / 2), p95_us * 3), p95_us + margin_us);
	limit->usual_us = usual_us(set, 50);
	limit->usual_p95_us = p95_us;
	limit->from_baseline = true;
}

static void take_share(struct limit *limit, const struct diagnosis *counts, enum symptom symptom)
{
	double count = 0, population = 0;

	for (size_t i = 0; i < counts->host_count; i++) {
		count += (double)counts->hosts[i]->tallies[symptom].count;
		population += (double)host_population(counts->hosts[i], symptom);
	}
	if (population < BASELINE_SAMPLES_MIN)
		return;

	double usual = count / population;

	limit->share = MAX(FINDING_SHARE, MIN(2 * usual, (1 + usual) / 2));
}

void diagnosis_set_baseline(struct diagnosis *diagnosis, const struct baseline *baseline)
{
	struct limit *limits = diagnosis->limits;

	diagnosis->baseline_callbacks = 0;
	for (size_t i = 0; i < baseline->counts->host_count; i++)
		diagnosis->baseline_callbacks += baseline->counts->hosts[i]->all.count;
	for (int i = 0; i < SYMPTOM_MEASURED_COUNT; i++)
		take_limit(&limits[i], &baseline->measured[i], symptom_rules[i].margin_us);
	for (int i = SYMPTOM_CPU; i <= SYMPTOM_UNSPLIT; i++)
		limits[i] = limits[SEGMENT_HANDLER];
	limits[SYMPTOM_UNJOINED] = limits[SEGMENT_REMOTE];
	for (int i = SYMPTOM_REJECTED; i < SYMPTOM_COUNT; i++)
		if (i != SYMPTOM_EARLY)
			take_share(&limits[i], baseline->counts, i);
	for (int i = 0; i < HANDLER_PART_COUNT; i++)
		if (baseline->handler[i].count >= BASELINE_SAMPLES_MIN)
			diagnosis->usual_handler_us[i] = usual_us(&baseline->handler[i], 50);
}
