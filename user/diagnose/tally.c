#include "diagnose/tally.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"

struct tally *tally_new(const struct limits *limits, size_t history_size)
{
	struct tally *tally = memory_checked(calloc(1, sizeof(*tally)));

	tally->limits = limits;
	history_init(&tally->history, history_size);
	return tally;
}

void tally_free(struct tally *tally)
{
	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
		free(tally->symptoms[symptom]);
	history_clear(&tally->history);
	free(tally);
}

void tally_add_callback(struct tally *tally, const struct callback *c, bool is_event)
{
	struct history_bucket *bucket = history_bucket(&tally->history, c->arrived_at);

	tally->all.count++;
	bucket->callbacks++;
	tally->events += is_event;
	bucket->events += is_event;
	occurrences_note_time(&tally->all, c->arrived_at);
	if (c->total_us != NUMBER_NULL)
		occurrences_add_duration(&tally->all, c->total_us);
}

struct occurrences *tally_count(struct tally *tally, enum symptom symptom, int64_t at,
				int64_t count)
{
	if (!tally->symptoms[symptom])
		tally->symptoms[symptom] = memory_checked(calloc(1, sizeof(struct occurrences)));

	struct occurrences *seen = tally->symptoms[symptom];

	seen->count += count;
	occurrences_note_time(seen, at);
	history_count(&tally->history, symptom, at, count);
	return seen;
}

const struct occurrences *tally_seen(const struct tally *tally, enum symptom symptom)
{
	static const struct occurrences never;

	return tally->symptoms[symptom] ? tally->symptoms[symptom] : &never;
}

int64_t tally_population(const struct tally *tally, enum symptom symptom)
{
	enum population population = catalogue_symptoms[symptom].population;
	int64_t count = tally_seen(tally, symptom)->count;

	if (population == POPULATION_CONNECTIONS)
		return tally->all.count + count;
	return MAX(population == POPULATION_EVENTS ? tally->events : tally->all.count, count);
}
