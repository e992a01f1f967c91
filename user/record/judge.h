/* Judgements on a callback. Every command, metric and alert takes them from here. */
#pragma once

#include "record/record.h"

/*
 * Whether the sender got the answer that it needs: by its own rule where that is known, else by a
 * 2xx. Null where no end of the request was seen.
 */
enum truth judge_ack(const struct callback *callback);

static inline bool judge_is_acked(const struct callback *callback)
{
	return judge_ack(callback) == TRUTH_TRUE;
}

/* The sender will try again. A callback can be neither this nor acknowledged. */
static inline bool judge_is_unacked(const struct callback *callback)
{
	return judge_ack(callback) == TRUTH_FALSE;
}

/* It counts as acknowledged by its status alone: the body that the rule needs was not readable. */
bool judge_is_unchecked(const struct callback *callback);
