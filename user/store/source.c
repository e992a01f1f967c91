#include "store/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

void source_progress(struct source *source, double fraction)
{
	struct shared *shared = source->shared;

	shared->bytes_done += (fraction - source->fraction_done) * (double)source->bytes;
	source->fraction_done = fraction;
	progress_update(&shared->progress, shared->bytes_done / (shared->bytes + 1));
}

struct store_period *period_add(struct period_list *list, const char *host, int64_t from_at,
				int64_t to_at)
{
	struct store_period *period = ARRAY_PUSH(list->periods, list->count);

	*period = (struct store_period){.from_at = from_at, .to_at = to_at};
	snprintf(period->host, sizeof(period->host), "%s", host);
	return period;
}

struct store_period *period_find(const struct period_list *list, const char *host)
{
	for (size_t i = list->count; i--;)
		if (!strcmp(list->periods[i].host, host))
			return &list->periods[i];
	return NULL;
}

void period_widen(struct store_period *period, int64_t at)
{
	if (at == NUMBER_NULL)
		return;
	if (at < period->from_at)
		period->from_at = at;
	if (at > period->to_at)
		period->to_at = at;
}

static int compare(const void *left, const void *right)
{
	const struct store_period *a = left, *b = right;

	return strcmp(a->host, b->host) ?: (a->from_at > b->from_at) - (a->from_at < b->from_at);
}

void period_merge(struct period_list *list)
{
	size_t kept = 0;

	if (list->count)
		qsort(list->periods, list->count, sizeof(*list->periods), compare);
	for (size_t i = 0; i < list->count; i++) {
		const struct store_period *next = &list->periods[i];

		if (kept && !strcmp(list->periods[kept - 1].host, next->host) &&
		    next->from_at <= list->periods[kept - 1].to_at)
			period_widen(&list->periods[kept - 1], next->to_at);
		else
			list->periods[kept++] = *next;
	}
	list->count = kept;
}
