#include "reconcile/reconcile.h"

#include <stdlib.h>
#include <utlist.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"
#include "base/utf8.h"
#include "record/attempt.h"
#include "record/judge.h"

const char *const reconcile_state_names[] = {
	[RECONCILE_LOST] = "lost",
	[RECONCILE_LATE] = "late",
	[RECONCILE_APPLIED_LATE] = "applied_late",
	[RECONCILE_UNEXPECTED] = "unexpected",
	[RECONCILE_NOT_COVERED] = "not_covered",
	[RECONCILE_ON_TIME] = "on_time",
};
ARRAY_COVERS(reconcile_state_names, RECONCILE_STATE_COUNT);

static void keep_earlier(int64_t *at, int64_t other_at)
{
	if (other_at != NUMBER_NULL && (*at == NUMBER_NULL || other_at < *at))
		*at = other_at;
}

static bool is_in_range(const struct reconciliation *reconciliation, int64_t at)
{
	return (!reconciliation->since_at || at >= reconciliation->since_at) &&
	       (!reconciliation->until_at || at < reconciliation->until_at);
}

static struct reconcile_event *find_event(const struct reconciliation *reconciliation,
					  const char *id)
{
	struct reconcile_event *event;

	HASH_FIND_STR(reconciliation->events, id, event);
	return event;
}

static struct reconcile_event *add_event(struct reconciliation *reconciliation, const char *id)
{
	size_t length = strlen(id);
	struct reconcile_event *event = memory_checked(calloc(1, sizeof(*event) + length + 1));

	event->sent_at = event->last_sent_at = event->paid_at = NUMBER_NULL;
	event->acked_at = event->applied_at = NUMBER_NULL;
	memcpy(event->id, id, length + 1);
	HASH_ADD(hh, reconciliation->events, id[0], length, event);
	return event;
}

static void remove_event(struct reconciliation *reconciliation, struct reconcile_event *event)
{
	struct reconcile_attempt *attempt, *next;

	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads uthash
	HASH_DEL(reconciliation->events, event);
	LL_FOREACH_SAFE(event->attempts, attempt, next)
		free(attempt);
	free(event);
}

void reconcile_add_send(struct reconciliation *reconciliation, const char *id, int64_t sent_at,
			int64_t paid_at, const char *status)
{
	struct reconcile_event *event =
		find_event(reconciliation, id) ?: add_event(reconciliation, id);

	event->in_log = true;
	event->sends++;
	keep_earlier(&event->sent_at, sent_at);
	keep_earlier(&event->paid_at, paid_at);
	if (sent_at < event->last_sent_at)
		return;
	event->last_sent_at = sent_at;
	utf8_copy(event->log_status, sizeof(event->log_status), status, strlen(status));
}

void reconcile_add_order(struct reconciliation *reconciliation, const char *id, int64_t applied_at)
{
	struct reconcile_event *event = find_event(reconciliation, id);

	if (!event)
		return;
	/* A time from the shop's orders replaces one from a probe. */
	if (!event->has_order && applied_at != NUMBER_NULL)
		event->applied_at = NUMBER_NULL;
	event->has_order = true;
	keep_earlier(&event->applied_at, applied_at);
}

static void add_callback(struct reconciliation *reconciliation, const struct record *record)
{
	const struct callback *callback = &record->callback;
	struct reconcile_event *event = find_event(reconciliation, callback->event_id);

	if (callback->arrived_at == NUMBER_NULL ||
	    (!event && !is_in_range(reconciliation, callback->arrived_at)))
		return;
	if (!*callback->event_id) {
		reconciliation->without_id++;
		return;
	}

	const char *result = ATTEMPT_RESULT(callback);
	size_t peer_size = strlen(callback->peer) + 1, result_size = strlen(result) + 1;
	struct reconcile_attempt *attempt =
		memory_checked(malloc(sizeof(*attempt) + peer_size + result_size));

	*attempt = (struct reconcile_attempt){
		.host = reconcile_hosts_get(&reconciliation->hosts, record->host),
		.arrived_at = callback->arrived_at,
		.first_byte_at = callback->first_byte_at,
		.replied_at = callback->replied_at,
		.status = callback->status,
		.acked_at = attempt_acked_at(callback),
		.type_hash = XXH3_64bits(callback->event_type, strlen(callback->event_type)),
		.open_until_at = callback->outcome == OUTCOME_UNFINISHED
					 ? attempt_ended_at(callback)
					 : NUMBER_NULL,
		.unchecked = judge_is_unchecked(callback),
		.acked = judge_is_acked(callback)};
	memcpy(attempt->peer, callback->peer, peer_size);
	attempt->result = memcpy(attempt->peer + peer_size, result, result_size);
	event = event ?: add_event(reconciliation, callback->event_id);
	LL_PREPEND(event->attempts, attempt);
	keep_earlier(&event->acked_at, attempt->acked_at);
	if (attempt->acked)
		keep_earlier(&event->applied_at, attempt_applied_at(callback));
}

void reconcile_add_record(void *context, const struct record *record)
{
	struct reconciliation *reconciliation = context;

	if (record->type == RECORD_CALLBACK)
		add_callback(reconciliation, record);
	reconcile_hosts_add(&reconciliation->hosts, record);
}

static bool was_watched(const struct reconciliation *reconciliation, int64_t sent_at)
{
	const struct reconcile_hosts *hosts = &reconciliation->hosts;

	return reconcile_hosts_period_at(hosts, sent_at) &&
	       !reconcile_hosts_may_have_missed(hosts, sent_at,
						sent_at + reconciliation->sent_resolution_us);
}

int64_t reconcile_watched_send_at(const struct reconciliation *reconciliation,
				  const struct reconcile_event *event)
{
	if (was_watched(reconciliation, event->last_sent_at))
		return event->last_sent_at;
	return was_watched(reconciliation, event->sent_at) ? event->sent_at : NUMBER_NULL;
}

static enum reconcile_state state_of(const struct reconciliation *reconciliation,
				     const struct reconcile_event *event)
{
	/* A send logged without seconds may have come at the minute's end, so allow for that. */
	int64_t slack_us = reconciliation->sent_resolution_us > SECOND_US
				   ? reconciliation->sent_resolution_us
				   : 0;

	if (!event->in_log)
		return RECONCILE_UNEXPECTED;
	if (!event->attempts)
		return reconcile_watched_send_at(reconciliation, event) == NUMBER_NULL
			       ? RECONCILE_NOT_COVERED
			       : RECONCILE_LOST;
	if (event->acked_at == NUMBER_NULL && !event->attempts->next &&
	    event->attempts->open_until_at != NUMBER_NULL &&
	    event->attempts->open_until_at - event->sent_at <= reconciliation->late_us + slack_us)
		return RECONCILE_NOT_COVERED;
	if (event->acked_at == NUMBER_NULL || event->stalled ||
	    event->acked_at - event->sent_at > reconciliation->late_us + slack_us)
		return RECONCILE_LATE;
	if (event->applied_at == NUMBER_NULL
		    ? event->has_order
		    : event->applied_at - event->acked_at > reconciliation->late_us)
		return RECONCILE_APPLIED_LATE;
	return RECONCILE_ON_TIME;
}

static int compare_attempts(const struct reconcile_attempt *a, const struct reconcile_attempt *b)
{
	return time_compare(&a->arrived_at, &b->arrived_at);
}

static int compare_types(const struct reconcile_attempt *a, const struct reconcile_attempt *b)
{
	return (a->type_hash > b->type_hash) - (a->type_hash < b->type_hash)
		       ?: compare_attempts(a, b);
}

/*
 * Notices of several types, such as PENDING and RESULT, can share an id. Each type needs its own
 * acknowledgement, so one that was acknowledged must not hide one that was not.
 */
static void find_stalled(const struct reconciliation *reconciliation, struct reconcile_event *event)
{
	LL_SORT(event->attempts, compare_types);
	for (const struct reconcile_attempt *first = event->attempts, *next; first; first = next) {
		int64_t acked_at = NUMBER_NULL;

		for (next = first; next && next->type_hash == first->type_hash; next = next->next)
			keep_earlier(&acked_at, next->acked_at);
		if (acked_at != event->acked_at &&
		    (acked_at == NUMBER_NULL ||
		     acked_at - first->arrived_at > reconciliation->late_us))
			event->stalled = first;
	}
}

static bool is_shortened_in_log(const struct reconciliation *reconciliation,
				const struct reconcile_event *event)
{
	const struct reconcile_event *other = NULL;

	if (!event->in_log && *event->id == '0')
		other = find_event(reconciliation, event->id + strspn(event->id, "0"));
	return other && !other->attempts;
}

/* Like judge_is_early, this goes by the first byte, but against the time in the gateway's log. */
static bool is_early(const struct reconcile_event *event)
{
	const struct reconcile_attempt *first = event->attempts;

	return event->in_log && first &&
	       judge_is_early_at(first->first_byte_at != NUMBER_NULL ? first->first_byte_at
								     : first->arrived_at,
				 event->sent_at, JUDGE_MAX_OFFSET_US);
}

static int compare_events(const struct reconcile_event *a, const struct reconcile_event *b)
{
	if (a->state != b->state)
		return (int)a->state - (int)b->state;
	return (a->in_log ? time_compare(&a->sent_at, &b->sent_at)
			  : compare_attempts(a->attempts, b->attempts))
		       ?: strcmp(a->id, b->id);
}

void reconcile_settle(struct reconciliation *reconciliation)
{
	struct reconcile_event *event, *next;

	reconcile_hosts_sort(&reconciliation->hosts);
	HASH_ITER(hh, reconciliation->events, event, next) {
		if (event->in_log && !is_in_range(reconciliation, event->sent_at)) {
			remove_event(reconciliation, event);
			continue;
		}
		find_stalled(reconciliation, event);
		reconciliation->shortened += is_shortened_in_log(reconciliation, event);
		LL_SORT(event->attempts, compare_attempts);
		event->state = state_of(reconciliation, event);
		reconciliation->counts[event->state]++;
		reconciliation->early += is_early(event);
	}
	HASH_SORT(reconciliation->events, compare_events);
}

bool reconcile_found_problem(const struct reconciliation *reconciliation)
{
	return reconciliation->events && reconcile_is_problem(reconciliation->events);
}

void reconcile_clear(struct reconciliation *reconciliation)
{
	while (reconciliation->events)
		// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads uthash
		remove_event(reconciliation, reconciliation->events);
	reconcile_hosts_clear(&reconciliation->hosts);
}
