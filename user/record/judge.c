#include "record/judge.h"

#include <string.h>
#include <sys/param.h>

#include "base/time.h"

bool judge_is_post(const struct callback *request)
{
	return !strcmp(request->method, "POST") || !strcmp(request->method, "PUT");
}

enum truth judge_ack(const struct callback *callback)
{
	if (callback->acked != TRUTH_NULL)
		return callback->acked;
	if (judge_is_opaque(callback))
		return TRUTH_NULL;
	if (callback->outcome == OUTCOME_SENDER_LEFT || callback->outcome == OUTCOME_NO_REPLY)
		return TRUTH_FALSE;
	if (callback->status < 200)
		return TRUTH_NULL;
	return callback->status < 300 ? TRUTH_TRUE : TRUTH_FALSE;
}

bool judge_is_unchecked(const struct callback *callback)
{
	return judge_is_acked(callback) && callback->acked == TRUTH_NULL && *callback->provider;
}

/* A 403, a 429 or a 5xx is never passed over: what caused it would stop a callback too. */
static bool is_bystander(const struct callback *c)
{
	return !judge_is_recognised(c) && c->status != 403 && c->status != 429 && c->status < 500 &&
	       c->method[0] && !judge_is_post(c);
}

bool judge_is_failure(const struct callback *callback)
{
	return judge_is_unacked(callback) && !is_bystander(callback);
}

bool judge_is_unanswered(const struct callback *callback)
{
	if (judge_is_opaque(callback))
		return callback->outcome != OUTCOME_ANSWERED;
	return callback->status == NUMBER_NULL ||
	       (callback->status < 300 && (callback->outcome == OUTCOME_SENDER_LEFT ||
					   callback->outcome == OUTCOME_NO_REPLY));
}

bool judge_is_slow_or_failed(const struct callback *callback, int64_t slow_us)
{
	bool was_cut =
		callback->outcome == OUTCOME_SENDER_LEFT || callback->outcome == OUTCOME_NO_REPLY;

	return !slow_us || callback->total_us >= slow_us || judge_is_failure(callback) ||
	       (judge_is_opaque(callback) && was_cut);
}

bool judge_is_early_at(int64_t seen_at, int64_t sent_at, int64_t max_offset_us)
{
	if (seen_at == NUMBER_NULL || sent_at <= seen_at)
		return false;

	/* Unsigned, because times that were read from a file may be any distance apart. */
	uint64_t ahead_us = (uint64_t)sent_at - (uint64_t)seen_at;

	return ahead_us > (uint64_t)max_offset_us + (sent_at % SECOND_US ? 0 : SECOND_US);
}

/* A balancer cannot take a request before it is sent, but senders' times may be a little out. */
#define BALANCER_EARLY_US (3 * SECOND_US)

int64_t judge_balancer_wait_us(const struct callback *callback)
{
	int64_t taken_at = callback->balancer_at;

	if (taken_at <= 0 || callback->arrived_at < taken_at ||
	    judge_is_early_at(taken_at, judge_sent_at(callback), BALANCER_EARLY_US))
		return NUMBER_NULL;
	/* A time in whole seconds may have been rounded down by nearly one. */
	return MAX(callback->arrived_at - taken_at - (taken_at % SECOND_US ? 0 : SECOND_US), 0);
}

bool judge_is_purge(const struct record *record)
{
	return record->type == RECORD_LOSS && !strcmp(record->loss.where, JUDGE_PURGE);
}

int64_t judge_lost_others(const struct loss *loss)
{
	return loss->other_requests > 0 && loss->other_requests <= loss->events
		       ? loss->other_requests
		       : 0;
}

bool judge_lost_only_others(const struct loss *loss)
{
	return loss->events > 0 && judge_lost_others(loss) == loss->events;
}

bool judge_is_filter(const struct record *record)
{
	return record->type == RECORD_LOSS && !strcmp(record->loss.where, JUDGE_FILTER);
}
