#include "diagnose/endings.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/time.h"
#include "diagnose/tries.h"
#include "diagnose/wording.h"
#include "provider/habits.h"
#include "record/judge.h"

/* A sender's clock starts before the connection does, so it leaves a little sooner by ours. */
#define NEAR_TIMEOUT 0.8
#define SPREAD_SIZE (2 * TEXT_DURATION_SIZE + 4)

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

/* "1.00s", or "1.00s to 3.20s". */
static const char *spread(char out[SPREAD_SIZE], const struct ending_times *times)
{
	if (times->most_us - times->least_us <= times->most_us / 10)
		return text_duration(out, times->least_us + (times->most_us - times->least_us) / 2);
	snprintf(out, SPREAD_SIZE, "%s to %s", TEXT_DURATION(times->least_us),
		 TEXT_DURATION(times->most_us));
	return out;
}
#define SPREAD(times) spread((char[SPREAD_SIZE]){0}, (times))

static void describe_leaving(const struct endings *endings, struct finding *finding)
{
	const struct ending_times *left = &endings->of[ENDING_SENDER_LEFT];

	if (left->count >= finding->callbacks)
		wording_add(finding->evidence, "None was answered: the sender left after %s.",
			    SPREAD(left));
	else
		wording_add(finding->evidence,
			    "The sender left after %s, with no answer, for %" PRId64 " of them.",
			    SPREAD(left), left->count);
	if (finding->cause == CAUSE_NOT_ACKED)
		return;
	if (endings->left_at_timeout * 2 > left->count)
		wording_add(finding->next, "The provider's own time-out is %s: answer within it.",
			    TEXT_DURATION(endings->timeout_us));
	else if (endings->left_sooner * 2 > left->count)
		wording_add(
			finding->next,
			"The provider's own time-out is %s, so check for a shorter one in a balancer or CDN in front.",
			TEXT_DURATION(endings->timeout_us));
	else
		wording_add(
			finding->next,
			"The answer must come before the sender, or a balancer in front, gives up.");
}

void endings_describe(const struct endings *endings, struct finding *finding)
{
	const struct ending_times *of = endings->of;

	if (of[ENDING_SENDER_LEFT].count)
		describe_leaving(endings, finding);
	if (of[ENDING_PROXY_GAVE_UP].count)
		wording_add(finding->evidence, "The proxy gave up on %" PRId64 " after %s.",
			    of[ENDING_PROXY_GAVE_UP].count, SPREAD(&of[ENDING_PROXY_GAVE_UP]));
	if (of[ENDING_OPEN].count)
		wording_add(finding->evidence,
			    "%" PRId64 " had no answer after %s, when hooklag stopped watching.",
			    of[ENDING_OPEN].count, SPREAD(&of[ENDING_OPEN]));
	if (of[ENDING_OVERDUE].count)
		wording_add(
			finding->evidence,
			"For %" PRId64
			", the answer came after the provider's time-out of %s, when it no longer counts.",
			of[ENDING_OVERDUE].count, TEXT_DURATION(endings->timeout_us));
}
