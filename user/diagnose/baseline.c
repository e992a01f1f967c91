#include "diagnose/baseline.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/percentile.h"
#include "base/time.h"
#include "diagnose/intake.h"

#define USUAL_MAX_US (365 * DAY_US)

struct baseline {
	struct percentiles measured[SYMPTOM_COUNT];
	struct percentiles handler[HANDLER_PART_COUNT];
	struct intake counts;
};

struct baseline *baseline_new(void)
{
	struct baseline *baseline = memory_checked(calloc(1, sizeof(*baseline)));

	intake_init(&baseline->counts);
	return baseline;
}

void baseline_free(struct baseline *baseline)
{
	if (!baseline)
		return;
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		percentiles_free(&baseline->measured[i]);
	for (int i = 0; i < HANDLER_PART_COUNT; i++)
		percentiles_free(&baseline->handler[i]);
	intake_clear(&baseline->counts);
	free(baseline);
}

void baseline_add(void *context, const struct record *record)
{
	struct baseline *baseline = context;

	intake_add(&baseline->counts, record);
	if (record->type != RECORD_CALLBACK)
		return;
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		percentiles_add(&baseline->measured[i], catalogue_measure(&record->callback, i));
	for (int i = 0; i < HANDLER_PART_COUNT; i++)
		percentiles_add(&baseline->handler[i], record->callback.handler_us[i]);
}

static int64_t usual_us(const struct percentiles *set, double percent)
{
	int64_t value_us = percentiles_at(set, percent);

	return MIN(MAX(value_us, 0), USUAL_MAX_US);
}

/*
 * The limit is the p99, to allow for a long tail. It is capped at 3 times the p95, so that an
 * incident during the baseline cannot hide one now.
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

static void take_share(struct limit *limit, const struct fleet *counts, enum symptom symptom)
{
	double count = 0, population = 0;

	for (size_t i = 0; i < counts->host_count; i++) {
		count += (double)counts->hosts[i]->symptoms[symptom].count;
		population += (double)host_population(counts->hosts[i], symptom);
	}
	if (population < BASELINE_SAMPLES_MIN)
		return;

	double usual = count / population;

	limit->share = MAX(FINDING_SHARE, MIN(2 * usual, (1 + usual) / 2));
}

void baseline_set_limits(const struct baseline *baseline, struct fleet *fleet)
{
	const struct fleet *counts = &baseline->counts.fleet;
	struct limit *limits = fleet->limits;

	fleet->baseline_callbacks = 0;
	for (size_t i = 0; i < counts->host_count; i++)
		fleet->baseline_callbacks += counts->hosts[i]->all.count;
	for (int i = 0; i < SYMPTOM_COUNT; i++) {
		const struct symptom_rule *rule = &catalogue_symptoms[i];
		int source = rule->is_kind ? (int)rule->kind_of : i;

		if (rule->limit_us)
			take_limit(&limits[i], &baseline->measured[source], rule->margin_us);
		else if (rule->cause != CAUSE_HEALTHY)
			take_share(&limits[i], counts, i);
	}
	for (int i = 0; i < HANDLER_PART_COUNT; i++)
		if (baseline->handler[i].count >= BASELINE_SAMPLES_MIN)
			fleet->usual_handler_us[i] = usual_us(&baseline->handler[i], 50);
}
