#include "diagnose/tally.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SUBJECTS_SHOWN 3
#define BURST_SHARE 0.10

static void add_weight(struct subjects *subjects, const char *name, double weight)
{
	struct subject *lightest = subjects->top;

	for (struct subject *s = subjects->top; s < subjects->top + SUBJECTS_MAX; s++) {
		if (!strcmp(s->name, name)) {
			s->weight += weight;
			s->sure += weight;
			return;
		}
		if (s->weight < lightest->weight)
			lightest = s;
	}
	snprintf(lightest->name, sizeof(lightest->name), "%s", name);
	lightest->weight += weight;
	lightest->sure = weight;
}

void subjects_add(struct subjects *subjects, const char *name, double weight)
{
	if (!name[0] || weight <= 0)
		return;
	subjects->total += weight;
	add_weight(subjects, name, weight);
}

void subjects_merge(struct subjects *into, const struct subjects *from)
{
	into->total += from->total;
	for (int i = 0; i < SUBJECTS_MAX; i++)
		if (from->top[i].name[0])
			add_weight(into, from->top[i].name, from->top[i].sure);
}

static int heavier_first(const void *left, const void *right)
{
	const struct subject *a = left, *b = right;

	return a->sure != b->sure ? (a->sure < b->sure ? 1 : -1) : strcmp(a->name, b->name);
}

char *subjects_format(const struct subjects *subjects, char *out, size_t size)
{
	struct subjects sorted = *subjects;
	size_t used = 0;

	out[0] = '\0';
	qsort(sorted.top, SUBJECTS_MAX, sizeof(sorted.top[0]), heavier_first);
	for (int i = 0; i < SUBJECTS_SHOWN && sorted.top[i].sure > 0 && used < size; i++) {
		double percent = 100 * sorted.top[i].sure / sorted.total;

		if (percent >= 99.5)
			used += snprintf(out + used, size - used, "%s", sorted.top[i].name);
		else if (percent >= 1)
			used += snprintf(out + used, size - used, "%s%s (%.0f%%)", i ? ", " : "",
					 sorted.top[i].name, percent);
	}
	return out;
}

void tally_note_time(struct tally *tally, int64_t at)
{
	if (at <= 0)
		return;
	if (!tally->first_at || at < tally->first_at)
		tally->first_at = at;
	tally->last_at = MAX(tally->last_at, at);
}

void tally_add_duration(struct tally *tally, int64_t duration_us)
{
	tally->sum_us += (double)duration_us;
	tally->max_us = MAX(tally->max_us, duration_us);
}

void tally_merge(struct tally *into, const struct tally *from)
{
	into->count += from->count;
	into->repeats += from->repeats;
	into->excused += from->excused;
	into->zoned += from->zoned;
	into->retries += from->retries;
	into->sum_us += from->sum_us;
	into->max_us = MAX(into->max_us, from->max_us);
	tally_note_time(into, from->first_at);
	tally_note_time(into, from->last_at);
	subjects_merge(&into->subjects, &from->subjects);
}

int64_t tally_mean_us(const struct tally *tally, int64_t samples)
{
	double mean_us = MAX(tally->sum_us, 0) / (double)MAX(samples, 1);

	return mean_us < (double)tally->max_us ? (int64_t)mean_us : tally->max_us;
}

struct burst history_window(const struct history *history, enum symptom symptom, int64_t from_at)
{
	enum population population = symptom_rules[symptom].population;
	struct burst window = {.from_at = from_at};

	for (int i = 0; i < WINDOW_BUCKETS; i++) {
		int64_t number = from_at / BUCKET_US + i;
		const struct bucket *bucket = &history->buckets[number % BUCKETS];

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

static void keep_worse(const struct history *history, const struct bucket *first,
		       enum symptom symptom, struct burst *worst)
{
	if (!first->symptoms[symptom])
		return;

	struct burst window = history_window(history, symptom, first->number * BUCKET_US);

	if (window.count > worst->count && window.count >= BURST_SHARE * window.population)
		*worst = window;
}

struct bucket *history_bucket(struct history *history, int64_t at)
{
	if (at < BUCKET_US)
		return &history->outside;

	int64_t number = at / BUCKET_US;
	struct bucket *bucket = &history->buckets[number % BUCKETS];

	if (bucket->number != number) {
		for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
			keep_worse(history, bucket, symptom, &history->retired[symptom]);
		*bucket = (struct bucket){.number = number};
	}
	return bucket;
}

struct burst history_worst(const struct history *history, enum symptom symptom)
{
	struct burst worst = history->retired[symptom];

	for (int i = 0; i < BUCKETS; i++)
		keep_worse(history, &history->buckets[i], symptom, &worst);
	return worst;
}
