#include "diagnose/endings.h"

#include <sys/param.h>

#include "base/time.h"
#include "diagnose/tries.h"
#include "provider/habits.h"
#include "record/judge.h"

/* A sender's clock starts before the connection does, so it leaves a little sooner by ours. */
#define NEAR_TIMEOUT 0.8

enum ending endings_of(const struct callback *c)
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
	/* No provider is known to wait less than a second, and this spares most a search. */
	if (c->total_us < SECOND_US || !judge_is_acked(c))
		return ENDING_NONE;

	int64_t timeout_us = provider_habits(c->provider)->timeout_us;

	return timeout_us && c->total_us > timeout_us ? ENDING_OVERDUE : ENDING_NONE;
}

static void merge_times(struct ending_times *into, const struct ending_times *from)
{
	if (!from->count)
		return;
	into->least_us = into->count ? MIN(into->least_us, from->least_us) : from->least_us;
	into->most_us = MAX(into->most_us, from->most_us);
	into->count += from->count;
}

static void note_timeout(struct endings *endings, int64_t timeout_us)
{
	if (timeout_us && (!endings->timeout_us || timeout_us < endings->timeout_us))
		endings->timeout_us = timeout_us;
}

void endings_add(struct endings *endings, const struct callback *c)
{
	enum ending ending = endings_of(c);

	if (ending == ENDING_NONE)
		return;
	merge_times(&endings->of[ending], &(struct ending_times){1, c->total_us, c->total_us});

	int64_t timeout_us = provider_habits(c->provider)->timeout_us;

	if (!timeout_us || (ending != ENDING_SENDER_LEFT && ending != ENDING_OVERDUE))
		return;
	note_timeout(endings, timeout_us);
	if (ending == ENDING_SENDER_LEFT && (double)c->total_us < NEAR_TIMEOUT * (double)timeout_us)
		endings->left_sooner++;
	else if (ending == ENDING_SENDER_LEFT)
		endings->left_at_timeout++;
}

void endings_merge(struct endings *into, const struct endings *from)
{
	for (int i = 0; i < ENDING_COUNT; i++)
		merge_times(&into->of[i], &from->of[i]);
	into->left_at_timeout += from->left_at_timeout;
	into->left_sooner += from->left_sooner;
	note_timeout(into, from->timeout_us);
}

int64_t endings_cut(const struct endings *endings)
{
	return endings->of[ENDING_SENDER_LEFT].count + endings->of[ENDING_PROXY_GAVE_UP].count +
	       endings->of[ENDING_OPEN].count;
}
