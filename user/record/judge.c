#include "record/judge.h"

enum truth judge_ack(const struct callback *callback)
{
	if (callback->acked != TRUTH_NULL)
		return callback->acked;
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
