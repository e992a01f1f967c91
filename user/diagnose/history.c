#include "diagnose/history.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "diagnose/limits.h"

void history_init(struct history *history, size_t size)
{
	*history = (struct history){
		.buckets = memory_checked(calloc(size + 1, sizeof(*history->buckets))),
		.size = size};
}

void history_clear(struct history *history)
{
	free(history->buckets);
	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++) {
		free(history->counts[symptom]);
		free(history->old[symptom]);
	}
}

static uint32_t count_in(const struct history *history, enum symptom symptom, size_t place)
{
	return history->counts[symptom] ? history->counts[symptom][place] : 0;
}

static struct burst span(const struct history *history, enum symptom symptom, int64_t from_at,
			 int buckets)
{
	enum population population = catalogue_symptoms[symptom].population;
	struct burst window = {.from_at = from_at};

	for (int i = 0; i < buckets; i++) {
		int64_t number = from_at / HISTORY_BUCKET_US + i;
		const struct history_bucket *bucket =
			&history->buckets[(size_t)number % history->size];

		if (bucket->number != number)
			continue;
		window.count += count_in(history, symptom, (size_t)number % history->size);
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
	return span(history, symptom, from_at, HISTORY_WINDOW_BUCKETS);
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

/* It has a count of 0 where the symptom was not common. */
static struct spell spell_at(const struct history *history, enum symptom symptom, size_t place)
{
	if (!count_in(history, symptom, place))
		return (struct spell){0};

	int64_t number = history->buckets[place].number;
	struct burst bucket = span(history, symptom, number * HISTORY_BUCKET_US, 1);
	bool is_common = (double)bucket.count >= FINDING_SHARE * (double)bucket.population;

	return (struct spell){number, number, is_common ? bucket.count : 0};
}

static void keep_spell(struct history *history, enum symptom symptom, struct spell spell)
{
	if (!spell.count)
		return;
	if (!history->old[symptom])
		history->old[symptom] = memory_checked(calloc(1, sizeof(struct old_spells)));

	struct old_spells *old = history->old[symptom];
	struct spell *least = old->kept;

	for (struct spell *kept = old->kept; kept < old->kept + HISTORY_OLD_SPELLS; kept++) {
		if (kept->count && spell.first <= kept->last + HISTORY_GAP_BUCKETS &&
		    kept->first <= spell.last + HISTORY_GAP_BUCKETS) {
			*kept = (struct spell){MIN(kept->first, spell.first),
					       MAX(kept->last, spell.last),
					       kept->count + spell.count};
			return;
		}
		least = kept->count < least->count ? kept : least;
	}
	/* The newest always gets a place, since it may be about to grow. */
	old->forgotten += least->count;
	*least = spell;
}

int64_t history_each_spell(const struct history *history, enum symptom symptom,
			   void (*visit)(void *context, const struct spell *spell), void *context)
{
	const struct old_spells *old = history->old[symptom];

	for (size_t place = 0; place < history->size; place++) {
		struct spell spell = spell_at(history, symptom, place);

		if (spell.count)
			visit(context, &spell);
	}
	for (size_t i = 0; old && i < HISTORY_OLD_SPELLS; i++)
		if (old->kept[i].count)
			visit(context, &old->kept[i]);
	return old ? old->forgotten : 0;
}

struct history_bucket *history_bucket(struct history *history, int64_t at)
{
	if (at < HISTORY_BUCKET_US)
		return &history->buckets[history->size];

	int64_t number = at / HISTORY_BUCKET_US;
	size_t place = (size_t)number % history->size;

	if (history->buckets[place].number == number)
		return &history->buckets[place];
	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++) {
		keep_worse(history, place, symptom, &history->retired[symptom]);
		keep_spell(history, symptom, spell_at(history, symptom, place));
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
			memory_checked(calloc(history->size + 1, sizeof(uint32_t)));
	history->counts[symptom][place] += count;
}

struct burst history_worst(const struct history *history, enum symptom symptom)
{
	struct burst worst = history->retired[symptom];

	for (size_t i = 0; i < history->size; i++)
		keep_worse(history, i, symptom, &worst);
	return worst;
}
