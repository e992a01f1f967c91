#include "report/gaps.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/memory.h"

struct stretch {
	int64_t from_at, to_at;
};

static int earlier_first(const void *left, const void *right)
{
	const struct stretch *a = left, *b = right;

	return (a->from_at > b->from_at) - (a->from_at < b->from_at);
}

static void add_gap(int64_t *gaps_us, const struct periods *periods, int64_t from_at, int64_t to_at)
{
	for (size_t i = periods_find(periods, from_at); i < periods->count && from_at < to_at;
	     from_at = periods->edges_at[++i])
		gaps_us[i] += MIN(to_at, periods->edges_at[i + 1]) - from_at;
}

int64_t *gaps_measure(const struct gaps_source *source, const char *host,
		      const struct periods *periods)
{
	struct stretch *covered = NULL;
	size_t count = 0;

	for (size_t i = 0; i < source->count; i++)
		if (!host || !strcmp(source->covered[i].host, host))
			*ARRAY_PUSH(covered, count) = (struct stretch){source->covered[i].from_at,
								       source->covered[i].to_at};
	if (!covered)
		return NULL;

	int64_t *gaps_us = memory_checked(calloc(periods->count, sizeof(*gaps_us)));
	int64_t at = source->from_at;

	qsort(covered, count, sizeof(*covered), earlier_first);
	for (size_t i = 0; i < count; i++) {
		add_gap(gaps_us, periods, at, MIN(covered[i].from_at, source->to_at));
		at = MAX(at, covered[i].to_at);
	}
	add_gap(gaps_us, periods, at, source->to_at);
	free(covered);
	return gaps_us;
}
