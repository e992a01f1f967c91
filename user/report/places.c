#include "report/places.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/memory.h"

_Static_assert(DIAGNOSIS_FINDINGS_MAX <= 32, "a place has a bit for each finding");

static struct place *create(struct places *places, const char *host)
{
	struct place *place = memory_checked(calloc(1, sizeof(*place)));

	snprintf(place->host, sizeof(place->host), "%s", host);
	if (places->step_count)
		place->steps = memory_checked(calloc(places->step_count, sizeof(*place->steps)));
	return *ARRAY_PUSH(places->all, places->count) = place;
}

static struct place *find_host(const struct places *places, const char *host)
{
	struct place *place;

	HASH_FIND_STR(places->hosts_by_name, host, place);
	return place;
}

const struct place *places_find_host(const struct places *places, const char *host)
{
	return find_host(places, host);
}

/* NULL if there is no room for it. Those that findings name are taken first, and always fit. */
static struct place *take_host(struct places *places, const char *host)
{
	struct place *place = find_host(places, host);

	if (place)
		return place;
	if (places->host_count == PLACES_HOSTS_MAX) {
		places->left_out = true;
		return NULL;
	}
	place = create(places, host);
	HASH_ADD_STR(places->hosts_by_name, host, place);
	places->host_count++;
	return place;
}

/* A finding that names no host is about the container of that name on every host. */
static bool is_container(const struct place *place, const char *host,
			 const struct container *container)
{
	return !strcmp(place->container.name, container->name) &&
	       !strcmp(place->container.pod, container->pod) &&
	       !strcmp(place->container.pod_namespace, container->pod_namespace) &&
	       (!*place->host || !strcmp(place->host, host));
}

static struct place *take_container(struct places *places, const struct finding *finding)
{
	for (size_t i = 0; i < places->container_count; i++)
		if (is_container(places->containers[i], finding->host, &finding->container))
			return places->containers[i];

	struct place *place = create(places, finding->host);

	place->container = finding->container;
	return places->containers[places->container_count++] = place;
}

void places_plan(struct places *places, const struct story *story,
		 const struct diagnosis *diagnosis, size_t step_count)
{
	places->step_count = step_count;
	for (size_t i = 0; i < story->verdict.finding_count; i++) {
		const struct finding *finding = &story->verdict.findings[i];

		if (*finding->host)
			take_host(places, finding->host)->is_named = true;
		if (*finding->container.name)
			take_container(places, finding)->is_named = true;
	}
	for (size_t i = 0; i < diagnosis_host_count(diagnosis); i++) {
		struct host_clock clock;

		diagnosis_host_clock(diagnosis, i, &clock);

		struct place *place = take_host(places, clock.host);

		if (place) {
			place->has_clock = true;
			place->clock = clock;
		}
	}
}

static void count(struct place *place, const struct callback *callback, size_t step)
{
	sums_add(&place->sums, callback);
	sums_add(&place->steps[step], callback);
	percentiles_add(&place->total, callback->total_us);
}

static bool passed_through(const struct place *place, const struct record *record)
{
	const struct callback *callback = &record->callback;

	for (unsigned i = 0; i < callback->hop_count; i++) {
		const struct hop *hop = &callback->hops[i];

		if (is_container(place, *hop->on_host ? hop->on_host : record->host,
				 &hop->container))
			return true;
	}
	return is_container(place, record->host, &callback->container);
}

/* Whether a hop is the callback's first on some host other than the one that it arrived at. */
static bool enters_host(const struct record *record, unsigned hop)
{
	const struct hop *hops = record->callback.hops;

	for (unsigned i = 0; i < hop; i++)
		if (!strcmp(hops[i].on_host, hops[hop].on_host))
			return false;
	return *hops[hop].on_host && strcmp(hops[hop].on_host, record->host) != 0;
}

void places_add(struct places *places, const struct record *record, size_t step)
{
	const struct callback *callback = &record->callback;
	struct place *place = take_host(places, record->host);

	if (place)
		count(place, callback, step);
	for (unsigned i = 0; i < callback->hop_count; i++) {
		place = enters_host(record, i) ? take_host(places, callback->hops[i].on_host)
					       : NULL;
		if (place) {
			count(place, callback, step);
			place->passed_on++;
		}
	}
	for (size_t i = 0; i < places->container_count; i++)
		if (passed_through(places->containers[i], record))
			count(places->containers[i], callback, step);
}

bool place_bends_lags(const struct place *place)
{
	return place->has_clock && (place->clock.state == CLOCK_STATE_DRIFTED ||
				    place->clock.zone_offset_us != NUMBER_NULL);
}

bool place_bends(const struct place *place, enum lag lag, int64_t lag_us)
{
	if (lag_us == NUMBER_NULL || !story_can_bend(lag) || !place_bends_lags(place))
		return false;
	/* One sender's zone may be wrong while another's is right. */
	return place->clock.state == CLOCK_STATE_DRIFTED ||
	       fabs((double)lag_us - place->clock.zone_offset_us) < fabs((double)lag_us);
}

/* The lower, the sooner it is listed. */
static int rank_of(const struct place *place)
{
	return place->parts ? __builtin_ctz(place->parts) : DIAGNOSIS_FINDINGS_MAX;
}

static int compare(const void *left, const void *right)
{
	const struct place *a = *(struct place *const *)left, *b = *(struct place *const *)right;
	double a_us = sums_mean_total_us(&a->sums), b_us = sums_mean_total_us(&b->sums);

	if (rank_of(a) != rank_of(b))
		return rank_of(a) - rank_of(b);
	if (a_us != b_us)
		return a_us > b_us ? -1 : 1;
	if (strcmp(a->host, b->host) != 0)
		return strcmp(a->host, b->host);
	return strcmp(a->container.pod, b->container.pod)
		       ?: strcmp(a->container.name, b->container.name);
}

void places_finish(struct places *places, const struct story *story,
		   const struct gaps_source *coverage, const struct periods *periods)
{
	for (size_t i = 0; i < story->part_count; i++) {
		const struct finding *finding = story->parts[i].finding;

		if (*finding->container.name)
			take_container(places, finding)->parts |= 1U << i;
		else if (*finding->host)
			take_host(places, finding->host)->parts |= 1U << i;
	}
	for (size_t i = 0; periods->count && i < places->count; i++) {
		struct place *place = places->all[i];

		place->gaps_us = gaps_measure(coverage, *place->host ? place->host : NULL, periods);
	}
	if (places->count)
		qsort(places->all, places->count, sizeof(struct place *), compare);
}

void places_free(struct places *places)
{
	HASH_CLEAR(hh, places->hosts_by_name);
	for (size_t i = 0; i < places->count; i++) {
		percentiles_free(&places->all[i]->total);
		free(places->all[i]->steps);
		free(places->all[i]->gaps_us);
		free(places->all[i]);
	}
	free(places->all);
}
