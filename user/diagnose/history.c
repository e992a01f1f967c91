#include "diagnose/history.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"

void history_clear(struct history *history)
{
	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
		free(history->counts[symptom]);
}

static uint32_t count_in(const struct history *history, enum symptom symptom, size_t place)
{
	return history->counts[symptom] ? history->counts[symptom][place] : 0;
}

struct burst history_span(const struct history *history, enum symptom symptom, int64_t from_at,
			  int buckets)
{
	enum population population = catalogue_symptoms[symptom].population;
	struct burst window = {.from_at = from_at};

	for (int i = 0; i < buckets; i++) {
		int64_t number = from_at / HISTORY_BUCKET_US + i;
		const struct history_bucket *bucket = &history->buckets[number % HISTORY_BUCKETS];

		if (bucket->number != number)
			continue;
		window.count += count_in(history, symptom, number % HISTORY_BUCKETS);
		window.population +=
			population == POPULATION_EVENTS ? bucket->events : bucket->callbacks;
	}
	if (population == POPULATION_CONNECTIONS)
		window.population += window.count;
	window.population = MAX(window.population, window.count);
	return window;
}

struct burst history_window(const struct history *history, enum symptom symptom, int64_t from_at)
{
	return history_span(history, symptom, from_at, HISTORY_WINDOW_BUCKETS);
}

static void keep_worse(const struct history *history, size_t first, enum symptom symptom,
		       struct burst *worst)
{
	if (!count_in(history, symptom, first))
		return;

	struct burst window = history_window(history, symptom,
					     history->buckets[first].number * HISTORY_BUCKET_US);

	if (window.count > worst->count && window.count >= HISTORY_BURST_SHARE * window.population)
		*worst = window;
}

struct history_bucket *history_bucket(struct history *history, int64_t at)
{
	if (at < HISTORY_BUCKET_US)
		return &history->buckets[HISTORY_BUCKETS];

	int64_t number = at / HISTORY_BUCKET_US;
	size_t place = number % HISTORY_BUCKETS;

	if (history->buckets[place].number == number)
		return &history->buckets[place];
	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++) {
		keep_worse(history, place, symptom, &history->retired[symptom]);
		if (history->counts[symptom])
			history->counts[symptom][place] = 0;
	}
	history->buckets[place] = (struct history_bucket){.number = number};
	return &history->buckets[place];
}

void history_count(struct history *history, enum symptom symptom, int64_t at, int64_t count)
{
	size_t place = history_bucket(history, at) - history->buckets;

	if (!history->counts[symptom])
		history->counts[symptom] =
			memory_checked(calloc(HISTORY_BUCKETS + 1, sizeof(uint32_t)));
	history->counts[symptom][place] += count;
}

struct burst history_worst(const struct history *history, enum symptom symptom)
{
	struct burst worst = history->retired[symptom];

	for (int i = 0; i < HISTORY_BUCKETS; i++)
		keep_worse(history, i, symptom, &worst);
	return worst;
}
