#include "diagnose/endings.h"

#include <sys/param.h>

#include "diagnose/tries.h"
#include "record/judge.h"
#include "record/open.h"

static enum ending endings_of(const struct callback *c)
{
	const struct hop *last = tries_last(c);

	if (c->total_us < 0)
		return ENDING_NONE;
	if (c->outcome == OUTCOME_SENDER_LEFT)
		return ENDING_SENDER_LEFT;
	if (c->outcome == OUTCOME_UNFINISHED)
		return ENDING_OPEN;
	if (c->answered_by == ANSWERED_BY_EDGE && c->status >= 500 &&
	    (last ? last->result == HOP_ABANDONED : c->status == 504))
		return ENDING_PROXY_GAVE_UP;
	return ENDING_NONE;
}

static void merge_times(struct ending_times *into, const struct ending_times *from)
{
	if (!from->count)
		return;
	into->least_us = into->count ? MIN(into->least_us, from->least_us) : from->least_us;
	into->most_us = MAX(into->most_us, from->most_us);
	into->count += from->count;
}

bool endings_is_hung(const struct callback *c)
{
	return c->outcome == OUTCOME_UNFINISHED && c->status == NUMBER_NULL &&
	       c->total_us >= OPEN_OVERDUE_US && judge_is_recognised(c);
}

void endings_add(struct endings *endings, const struct callback *c)
{
	enum ending ending = endings_of(c);

	if (ending != ENDING_NONE)
		merge_times(&endings->of[ending],
			    &(struct ending_times){1, c->total_us, c->total_us});
	endings->hung += endings_is_hung(c);
	deadlines_add(&endings->deadlines, c);
}

void endings_merge(struct endings *into, const struct endings *from)
{
	for (int i = 0; i < ENDING_COUNT; i++)
		merge_times(&into->of[i], &from->of[i]);
	into->hung += from->hung;
	deadlines_merge(&into->deadlines, &from->deadlines);
}

int64_t endings_cut(const struct endings *endings)
{
	return endings->of[ENDING_SENDER_LEFT].count + endings->of[ENDING_PROXY_GAVE_UP].count +
	       endings->of[ENDING_OPEN].count;
}
