#include "diagnose/baseline.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/percentile.h"
#include "base/time.h"
#include "diagnose/inside.h"
#include "diagnose/intake.h"

#define USUAL_MAX_US (365 * DAY_US)

struct usual {
	struct percentiles measured[SYMPTOM_COUNT];
	struct percentiles handler[SHARE_COUNT];
};

struct baseline {
	struct channels channels;
	struct usual usual[CHANNELS_MAX + 1]; /* by the channel's place, and last for all of them */
	struct intake counts;
};

struct baseline *baseline_new(void)
{
	struct baseline *baseline = memory_checked(calloc(1, sizeof(*baseline)));

	intake_init(&baseline->counts, SCOPE_ALL);
	return baseline;
}

void baseline_free(struct baseline *baseline)
{
	if (!baseline)
		return;
	for (size_t place = 0; place <= CHANNELS_MAX; place++) {
		for (int i = 0; i < SYMPTOM_COUNT; i++)
			percentiles_free(&baseline->usual[place].measured[i]);
		for (int i = 0; i < SHARE_COUNT; i++)
			percentiles_free(&baseline->usual[place].handler[i]);
	}
	intake_clear(&baseline->counts);
	free(baseline);
}

static void add_times(struct usual *usual, const struct callback *callback)
{
	int64_t shares_us[SHARE_COUNT];

	inside_share_handler(callback, shares_us);
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		percentiles_add(&usual->measured[i], catalogue_measure(callback, i));
	for (int i = 0; i < SHARE_COUNT; i++)
		percentiles_add(&usual->handler[i], shares_us[i]);
}

void baseline_add(void *context, const struct record *record)
{
	struct baseline *baseline = context;

	intake_add(&baseline->counts, record);
	if (record->type != RECORD_CALLBACK)
		return;
	add_times(&baseline->usual[channels_place(&baseline->channels, &record->callback)],
		  &record->callback);
	add_times(&baseline->usual[CHANNELS_MAX], &record->callback);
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
static struct limit limit_of(const struct percentiles *set, int64_t margin_us, double share)
{
	int64_t p95_us = usual_us(set, 95), p99_us = usual_us(set, 99);

	return (struct limit){
		.limit_us = MAX(MIN(MAX(p99_us, p95_us * 3 / 2), p95_us * 3), p95_us + margin_us),
		.usual_us = usual_us(set, 50),
		.usual_p95_us = MAX(p95_us, 1),
		.share = share};
}

/* `channel` is NULL for whole hosts. */
static void take_share(struct limit *limit, const struct fleet *counts,
		       const struct channel *channel, enum symptom symptom)
{
	struct sample sample = {0};

	for (size_t i = 0; i < counts->host_count; i++) {
		const struct host *host = counts->hosts[i];
		size_t place = channel ? channels_find(&host->channels, channel) : CHANNELS_MAX;

		if (!channel || place < host->channels.count)
			host_sample(host, UINT32_C(1) << place, symptom, &sample);
	}
	if (sample.population < BASELINE_SAMPLES_MIN)
		return;

	double usual = (double)sample.seen.count / (double)sample.population;

	limit->share = MAX(limit->share, MIN(2 * usual, (1 + usual) / 2));
}

/* A channel with few samples borrows those of all channels, unless its own were slower. */
static void take_limits(struct limits *limits, const struct baseline *baseline, size_t place)
{
	const struct usual *own = &baseline->usual[place], *all = &baseline->usual[CHANNELS_MAX];

	limits_set_defaults(limits);
	for (int i = 0; i < SYMPTOM_COUNT; i++) {
		const struct symptom_rule *rule = &catalogue_symptoms[i];
		int source = rule->is_kind ? (int)rule->kind_of : i;
		const struct percentiles *set = &own->measured[source],
					 *wider = &all->measured[source];

		if (set->count < BASELINE_SAMPLES_MIN && usual_us(set, 95) <= usual_us(wider, 95))
			set = wider;
		if (rule->limit_us && wider->count >= BASELINE_SAMPLES_MIN)
			limits->of[i] = limit_of(set, rule->margin_us, limits->of[i].share);
		else if (!rule->limit_us && rule->cause != CAUSE_HEALTHY)
			take_share(&limits->of[i], &baseline->counts.fleet,
				   place < CHANNELS_MAX ? &baseline->channels.list[place] : NULL,
				   i);
	}
	for (int i = 0; i < SHARE_COUNT; i++)
		if (own->handler[i].count >= BASELINE_SAMPLES_MIN)
			limits->usual_handler_us[i] = usual_us(&own->handler[i], 50);
}

void baseline_set_limits(const struct baseline *baseline, struct fleet *fleet)
{
	const struct fleet *counts = &baseline->counts.fleet;

	fleet->baseline_callbacks = 0;
	for (size_t i = 0; i < counts->host_count; i++)
		fleet->baseline_callbacks +=
			host_all(counts->hosts[i])->count - counts->hosts[i]->behind;
	fleet->baseline_channels = baseline->channels;
	for (size_t place = 0; place < baseline->channels.count; place++)
		take_limits(&fleet->channel_limits[place], baseline, place);
	take_limits(&fleet->limits, baseline, CHANNELS_MAX);
	/* What is quick for the channels that the baseline has says nothing of one that it lacks.
	 */
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		if (fleet->limits.of[i].limit_us < catalogue_symptoms[i].limit_us)
			fleet->limits.of[i] =
				(struct limit){.limit_us = catalogue_symptoms[i].limit_us,
					       .share = fleet->limits.of[i].share};
}
