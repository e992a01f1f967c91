#include "diagnose/inside.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "record/holdups.h"

/* Times in a file may be anything, and sums of these must not overflow. */
#define DURATION_MAX_US (INT64_MAX / 16)

const enum symptom inside_stall_symptoms[] = {
	[STALL_PAUSED] = SYMPTOM_PAUSED,
	[STALL_THROTTLED] = SYMPTOM_THROTTLED,
	[STALL_HELD] = SYMPTOM_HELD,
};
ARRAY_COVERS(inside_stall_symptoms, STALL_COUNT);

static const enum segment app_segments[] = {SEGMENT_APP_BACKLOG, SEGMENT_APP_WAIT, SEGMENT_DISPATCH,
					    SEGMENT_HANDLER};

static int64_t known_us(int64_t us)
{
	return MIN(MAX(us, 0), DURATION_MAX_US);
}

static int64_t take(int64_t *from_us, int64_t most_us)
{
	int64_t taken_us = MIN(*from_us, known_us(most_us));

	*from_us -= taken_us;
	return taken_us;
}

void inside_share_handler(const struct callback *c, int64_t shares_us[SHARE_COUNT])
{
	bool is_split = false;

	for (int i = 0; i < SHARE_COUNT; i++) {
		shares_us[i] = i < HANDLER_PART_COUNT ? known_us(c->handler_us[i]) : 0;
		is_split |= shares_us[i] > 0;
	}
	if (!is_split)
		shares_us[SHARE_UNKNOWN] = known_us(c->segment_us[SEGMENT_HANDLER]);

	/* A thread sleeps while another makes its call, and while its child runs. */
	int64_t *unexplained_us = &shares_us[is_split ? HANDLER_BLOCKED : SHARE_UNKNOWN];
	bool is_inferred = holdups_evidence(c) == EVIDENCE_INFERRED;
	int64_t calls_us = known_us(c->downstream_us);

	if (is_inferred)
		shares_us[SHARE_INFERRED] = take(&shares_us[HANDLER_DOWNSTREAM], calls_us);
	int64_t *calls_share_us = &shares_us[is_inferred ? SHARE_INFERRED : HANDLER_DOWNSTREAM];

	*calls_share_us += take(unexplained_us, calls_us - *calls_share_us);
	shares_us[SHARE_CHILD] = take(unexplained_us, c->child_us);
	for (int i = 0; c->segment_us[SEGMENT_HANDLER] == NUMBER_NULL && i < SHARE_COUNT; i++)
		shares_us[i] = NUMBER_NULL;
}

/* A stall that went on while a call or a child was still at work has cost nothing. */
static int64_t take_from_handler(int64_t shares_us[SHARE_COUNT], enum stall stall, int64_t us)
{
	static const int places[STALL_COUNT][4] = {
		[STALL_PAUSED] = {SHARE_UNKNOWN, HANDLER_BLOCKED, HANDLER_CPU, HANDLER_RUNQUEUE},
		[STALL_THROTTLED] = {SHARE_UNKNOWN, HANDLER_RUNQUEUE, HANDLER_BLOCKED, -1},
		[STALL_HELD] = {SHARE_UNKNOWN, HANDLER_CPU, HANDLER_RUNQUEUE, HANDLER_BLOCKED},
	};
	int64_t taken_us = 0;

	for (size_t i = 0; i < ARRAY_SIZE(places[0]) && places[stall][i] >= 0; i++)
		taken_us += take(&shares_us[places[stall][i]], us - taken_us);
	return taken_us;
}

/* Whether a part of a slow segment is worth a symptom of its own. */
static bool counts(int64_t part_us, int64_t whole_us, int64_t limit_us)
{
	return part_us * 2 >= whole_us || (part_us >= limit_us && part_us * 3 >= whole_us);
}

/* Goes by the share that grew most; with no baseline, that is the largest. */
static enum symptom handler_kind(const struct limits *limits, const int64_t shares_us[SHARE_COUNT])
{
	enum symptom kind = SYMPTOM_UNSPLIT;
	int64_t most_us = 0;

	for (int i = 0; i < SHARE_COUNT; i++) {
		int64_t grown_us = known_us(shares_us[i]) - limits->usual_handler_us[i];

		if (grown_us > most_us) {
			most_us = grown_us;
			kind = catalogue_handler_kinds[i];
		}
	}
	return kind;
}

/* `left_us` is what each stall has not been seen to spend elsewhere. */
static void divide_segment(struct inside *inside, enum segment segment, int64_t limit_us,
			   int64_t left_us[STALL_COUNT], int64_t shares_us[SHARE_COUNT])
{
	int64_t whole_us = known_us(inside->rest_us[segment]), rest_us = whole_us, most_us = 0;
	bool is_handler = segment == SEGMENT_HANDLER;

	for (int stall = 0; stall < (is_handler ? STALL_COUNT : STALL_HELD); stall++) {
		int64_t after_us[SHARE_COUNT], us = MIN(left_us[stall], rest_us);

		memcpy(after_us, shares_us, sizeof(after_us));
		if (is_handler)
			us = take_from_handler(after_us, stall, us);
		if (!us || !counts(us, whole_us, limit_us))
			continue;
		memcpy(shares_us, after_us, sizeof(after_us));
		left_us[stall] -= us;
		rest_us -= us;
		inside->stall_us[stall] += us;
		if (us > most_us && us >= rest_us) {
			most_us = us;
			inside->taken_by[segment] = inside_stall_symptoms[stall];
		}
	}
	if (rest_us < whole_us)
		inside->rest_us[segment] = rest_us * 3 >= whole_us ? rest_us : 0;
}

/*
 * A quota is spent anew in each period, so throttling that fills most of the slow segments is
 * spread evenly over them. Returns the part that falls after the one at this index.
 */
static int64_t throttled_later_us(const struct callback *c, const struct limits *limits,
				  size_t index, int64_t throttled_us)
{
	int64_t later_us = 0;

	for (size_t i = index + 1; i < ARRAY_SIZE(app_segments); i++)
		if (c->segment_us[app_segments[i]] >= limits->of[app_segments[i]].limit_us)
			later_us += known_us(c->segment_us[app_segments[i]]);
	int64_t whole_us = later_us + known_us(c->segment_us[app_segments[index]]);

	if (!later_us || throttled_us * 3 < whole_us * 2)
		return 0;
	return (int64_t)((double)MIN(throttled_us, whole_us) * (double)later_us / (double)whole_us);
}

void inside_divide(const struct callback *c, const struct limits *limits, struct inside *inside)
{
	int64_t left_us[STALL_COUNT] = {
		[STALL_PAUSED] = known_us(c->paused_us),
		[STALL_THROTTLED] = known_us(c->throttled_us),
		[STALL_HELD] = known_us(c->held_us),
	};
	int64_t shares_us[SHARE_COUNT];

	memset(inside->stall_us, 0, sizeof(inside->stall_us));
	for (int i = 0; i < SEGMENT_COUNT; i++) {
		inside->rest_us[i] = c->segment_us[i];
		inside->taken_by[i] = SYMPTOM_NONE;
	}
	inside_share_handler(c, shares_us);
	/* The record does not say in which segment a stall fell, so the quick ones take theirs
	 * first. */
	for (size_t i = 0; i < ARRAY_SIZE(app_segments); i++) {
		int64_t us = c->segment_us[app_segments[i]];

		for (int stall = 0; us < limits->of[app_segments[i]].limit_us && stall < STALL_HELD;
		     stall++)
			take(&left_us[stall], us);
	}
	for (size_t i = 0; i < ARRAY_SIZE(app_segments); i++) {
		int64_t us = c->segment_us[app_segments[i]];
		int64_t limit_us = limits->of[app_segments[i]].limit_us;

		if (us < limit_us)
			continue;
		int64_t kept_us = take(&left_us[STALL_THROTTLED],
				       throttled_later_us(c, limits, i, left_us[STALL_THROTTLED]));

		divide_segment(inside, app_segments[i], limit_us, left_us, shares_us);
		left_us[STALL_THROTTLED] += kept_us;
	}
	inside->handler_kind = handler_kind(limits, shares_us);
}
