#include "diagnose/history.h"

#include <sys/param.h>

#define BURST_SHARE 0.10

struct burst history_window(const struct history *history, enum symptom symptom, int64_t from_at)
{
	enum population population = catalogue_symptoms[symptom].population;
	struct burst window = {.from_at = from_at};

	for (int i = 0; i < HISTORY_WINDOW_BUCKETS; i++) {
		int64_t number = from_at / HISTORY_BUCKET_US + i;
		const struct history_bucket *bucket = &history->buckets[number % HISTORY_BUCKETS];

		if (bucket->number != number)
			continue;
		window.count += bucket->symptoms[symptom];
		window.population +=
			population == POPULATION_EVENTS ? bucket->events : bucket->callbacks;
	}
	if (population == POPULATION_CONNECTIONS)
		window.population += window.count;
	window.population = MAX(window.population, window.count);
	return window;
}

static void keep_worse(const struct history *history, const struct history_bucket *first,
		       enum symptom symptom, struct burst *worst)
{
	if (!first->symptoms[symptom])
		return;

	struct burst window = history_window(history, symptom, first->number * HISTORY_BUCKET_US);

	if (window.count > worst->count && window.count >= BURST_SHARE * window.population)
		*worst = window;
}

struct history_bucket *history_bucket(struct history *history, int64_t at)
{
	if (at < HISTORY_BUCKET_US)
		return &history->outside;

	int64_t number = at / HISTORY_BUCKET_US;
	struct history_bucket *bucket = &history->buckets[number % HISTORY_BUCKETS];

	if (bucket->number != number) {
		for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
			keep_worse(history, bucket, symptom, &history->retired[symptom]);
		*bucket = (struct history_bucket){.number = number};
	}
	return bucket;
}

struct burst history_worst(const struct history *history, enum symptom symptom)
{
	struct burst worst = history->retired[symptom];

	for (int i = 0; i < HISTORY_BUCKETS; i++)
		keep_worse(history, &history->buckets[i], symptom, &worst);
	return worst;
}
