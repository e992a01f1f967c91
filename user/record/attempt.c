#include "record/attempt.h"

#include <stdio.h>

#include "record/judge.h"

int64_t attempt_ended_at(const struct callback *callback)
{
	if (callback->replied_at != NUMBER_NULL)
		return callback->replied_at;
	if (callback->arrived_at == NUMBER_NULL || callback->total_us == NUMBER_NULL)
		return callback->arrived_at;
	return callback->arrived_at + callback->total_us;
}

int64_t attempt_acked_at(const struct callback *callback)
{
	return judge_is_acked(callback) ? attempt_ended_at(callback) : NUMBER_NULL;
}

int64_t attempt_applied_at(const struct callback *callback)
{
	if (callback->visible_at != NUMBER_NULL)
		return callback->visible_at;
	return callback->handled_by == HANDLED_BY_PROBE ? callback->handled_at : NUMBER_NULL;
}

static const char *result_format(const struct callback *callback)
{
	bool by_edge = callback->answered_by == ANSWERED_BY_EDGE;

	if (callback->outcome == OUTCOME_SENDER_LEFT)
		return "the sender gave up waiting";
	if (callback->outcome == OUTCOME_NO_REPLY)
		return "closed by this host with no answer";
	if (callback->status == NUMBER_NULL)
		return judge_is_acked(callback) ? "acknowledged" : "no answer was seen";
	if (judge_is_unchecked(callback))
		return "answered %lld, with a body that could not be checked";
	if (judge_is_acked(callback))
		return by_edge ? "acknowledged by the proxy itself with %lld"
			       : "acknowledged with %lld";
	if (callback->status / 100 == 2)
		return "answered %lld, but not as the sender requires";
	if (callback->status / 100 == 3)
		return "redirected with %lld";
	if (callback->status / 100 == 5)
		return by_edge ? "failed at the proxy with %lld" : "failed with %lld";
	if (by_edge)
		return "refused by the proxy with %lld";
	return callback->answered_by ? "refused by the app with %lld" : "refused with %lld";
}

char *attempt_result(char out[ATTEMPT_RESULT_SIZE], const struct callback *callback)
{
	snprintf(out, ATTEMPT_RESULT_SIZE, result_format(callback), (long long)callback->status);
	return out;
}
