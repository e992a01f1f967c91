/* Judgements on a callback. Every command, metric and alert takes them from here. */
#pragma once

#include "record/record.h"

/* Whether the request shows by itself that it is a callback, or its trace took it for one. */
static inline bool judge_is_recognised(const struct callback *request)
{
	return request->provider[0] || request->event_id[0] || request->payment_id[0] ||
	       request->order_id[0] || request->is_callback == TRUTH_TRUE;
}

/* It was timed from encrypted records, so what it asked for and how it was answered are unknown. */
static inline bool judge_is_opaque(const struct callback *request)
{
	return request->opaque == TRUTH_TRUE;
}

/* Or a PUT. */
bool judge_is_post(const struct callback *request);

/*
 * Whether the sender got the answer that it needs: by its own rule where that is known, else by a
 * 2xx. Null where no end of the request was seen, and for one that is opaque.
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

/*
 * Whether a payment waits for a retry because of this request. It is judge_is_unacked, less the
 * 404s and redirects given to the browsers, health checks and scanners that share the port.
 */
bool judge_is_failure(const struct callback *callback);

/* No whole answer was seen to go out: there is no status, or the connection ended during a 2xx. */
bool judge_is_unanswered(const struct callback *callback);

/* Whether --slow shows it. With a `slow_us` of 0 it shows all. */
bool judge_is_slow_or_failed(const struct callback *callback, int64_t slow_us);

/* How far two clocks may differ before one counts as wrong, unless --max-offset is given. */
#define JUDGE_MAX_OFFSET_US INT64_C(500000)

/*
 * Whether something was seen here more than `max_offset_us` before the sender says that it sent it.
 * A `sent_at` in whole seconds may be rounded up, so it is allowed one more. False if either is
 * null.
 */
bool judge_is_early_at(int64_t seen_at, int64_t sent_at, int64_t max_offset_us);

/* The sender's best word on when it sent this attempt, or NUMBER_NULL. */
static inline int64_t judge_sent_at(const struct callback *callback)
{
	if (callback->attempt_sent_at != NUMBER_NULL)
		return callback->attempt_sent_at;
	return callback->sent_at != NUMBER_NULL ? callback->sent_at : callback->paid_at;
}

/* It goes by the first byte, because a sender may connect before it dates its request. */
static inline bool judge_is_early(const struct callback *callback, int64_t max_offset_us)
{
	return judge_is_early_at(callback->first_byte_at, judge_sent_at(callback), max_offset_us);
}

/* The least that a balancer's header says that the request waited there, or NUMBER_NULL. */
int64_t judge_balancer_wait_us(const struct callback *callback);

/* The `where` of a loss record that stands for callbacks which were recorded, and later erased. */
#define JUDGE_PURGE "purge"

bool judge_is_purge(const struct record *record);

/* How many of a loss's events were records of other traffic, which is no evidence. */
int64_t judge_lost_others(const struct loss *loss);
bool judge_lost_only_others(const struct loss *loss);

/* The `where` of a loss record that stands for requests which --slow kept out of JSON Lines. */
#define JUDGE_FILTER "filter"

bool judge_is_filter(const struct record *record);
