#include "reconcile/reconcile.h"

#include <stdlib.h>
#include <utlist.h>
#include <xxhash.h>

#include "base/time.h"
#include "base/utf8.h"
#include "record/attempt.h"
#include "record/judge.h"

#define EARLY_US (2 * SECOND_US)
#define LOSS_REPORT_US (2 * SECOND_US) /* a loss record can come this long after the loss */

const char *const ledger_state_names[LEDGER_STATE_COUNT] = {
	"lost", "late", "applied_late", "unexpected", "not_covered", "on_time"};

static void *checked(void *memory)
{
	if (!memory)
		abort();
	return memory;
}

/* Makes room for one more, doubling at each power of two. */
static void *grown(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : checked(reallocarray(array, 2 * count + 1, size));
}

static void keep_earlier(int64_t *at, int64_t other_at)
{
	if (other_at != NUMBER_NULL && (*at == NUMBER_NULL || other_at < *at))
		*at = other_at;
}

static bool is_in_range(const struct ledger *ledger, int64_t at)
{
	return (!ledger->since_at || at >= ledger->since_at) &&
	       (!ledger->until_at || at < ledger->until_at);
}

static struct ledger_event *find_event(const struct ledger *ledger, const char *id)
{
	struct ledger_event *event;

	HASH_FIND_STR(ledger->events, id, event);
	return event;
}

static struct ledger_event *add_event(struct ledger *ledger, const char *id)
{
	size_t length = strlen(id);
	struct ledger_event *event = checked(calloc(1, sizeof(*event) + length + 1));

	event->sent_at = event->last_sent_at = event->paid_at = NUMBER_NULL;
	event->acked_at = event->applied_at = NUMBER_NULL;
	memcpy(event->id, id, length + 1);
	HASH_ADD(hh, ledger->events, id[0], length, event);
	return event;
}

static void remove_event(struct ledger *ledger, struct ledger_event *event)
{
	struct ledger_attempt *attempt, *next;

	HASH_DEL(ledger->events, event); // NOLINT(clang-analyzer-unix.Malloc): it misreads uthash
	LL_FOREACH_SAFE(event->attempts, attempt, next)
		free(attempt);
	free(event);
}

static struct ledger_host *host_named(struct ledger *ledger, const char *name)
{
	size_t length = strlen(name);
	struct ledger_host *host;

	HASH_FIND_STR(ledger->hosts, name, host);
	if (host)
		return host;
	host = checked(calloc(1, sizeof(*host) + length + 1));
	memcpy(host->name, name, length + 1);
	HASH_ADD(hh, ledger->hosts, name[0], length, host);
	return host;
}

void ledger_add_send(struct ledger *ledger, const char *id, int64_t sent_at, int64_t paid_at,
		     const char *status)
{
	struct ledger_event *event = find_event(ledger, id) ?: add_event(ledger, id);

	event->in_log = true;
	event->sends++;
	keep_earlier(&event->sent_at, sent_at);
	keep_earlier(&event->paid_at, paid_at);
	if (sent_at < event->last_sent_at)
		return;
	event->last_sent_at = sent_at;
	utf8_copy(event->log_status, sizeof(event->log_status), status, strlen(status));
}

void ledger_add_order(struct ledger *ledger, const char *id, int64_t applied_at)
{
	struct ledger_event *event = find_event(ledger, id);

	if (!event)
		return;
	if (!event->has_order && applied_at != NUMBER_NULL)
		event->applied_at = NUMBER_NULL; /* the shop's own word comes before a probe's */
	event->has_order = true;
	keep_earlier(&event->applied_at, applied_at);
}

static void add_callback(struct ledger *ledger, const struct record *record)
{
	const struct callback *callback = &record->callback;
	struct ledger_event *event = find_event(ledger, callback->event_id);

	if (callback->arrived_at == NUMBER_NULL ||
	    (!event && !is_in_range(ledger, callback->arrived_at)))
		return;
	if (!*callback->event_id) {
		ledger->without_id++;
		return;
	}

	const char *result = ATTEMPT_RESULT(callback);
	size_t peer_size = strlen(callback->peer) + 1, result_size = strlen(result) + 1;
	struct ledger_attempt *attempt =
		checked(malloc(sizeof(*attempt) + peer_size + result_size));

	*attempt = (struct ledger_attempt){
		.host = host_named(ledger, record->host),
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
	event = event ?: add_event(ledger, callback->event_id);
	LL_PREPEND(event->attempts, attempt);
	keep_earlier(&event->acked_at, attempt->acked_at);
	if (attempt->acked)
		keep_earlier(&event->applied_at, attempt_applied_at(callback));
}

/* With no reference, the kernel's bound holds only while a daemon keeps it up. */
static int64_t uncertainty_us(const struct clock_record *clock)
{
	if (clock->offset_us != NUMBER_NULL)
		return llabs(clock->offset_us) +
		       (clock->offset_error_us > 0 ? clock->offset_error_us : 0);
	return clock->synced == TRUTH_TRUE && clock->state != CLOCK_STATE_STALE
		       ? clock->max_error_us
		       : NUMBER_NULL;
}

void ledger_add_record(void *context, const struct record *record)
{
	struct ledger *ledger = context;

	if (record->type == RECORD_CALLBACK) {
		add_callback(ledger, record);
	} else if (record->type == RECORD_LOSS ||
		   (record->type == RECORD_UNSEEN && record->unseen.reason != UNSEEN_NOT_HTTP)) {
		struct ledger_host *host = host_named(ledger, record->host);

		host->losses = grown(host->losses, host->loss_count, sizeof(int64_t));
		host->losses[host->loss_count++] = record_time(record);
		ledger->unreadable += record->type == RECORD_UNSEEN;
	} else if (record->type == RECORD_CLOCK && record->clock.at != NUMBER_NULL) {
		struct ledger_host *host = host_named(ledger, record->host);
		const struct clock_record *clock = &record->clock;

		host->clocks = grown(host->clocks, host->clock_count, sizeof(*host->clocks));
		host->clocks[host->clock_count++] = (struct ledger_clock){
			clock->at, clock->offset_us, uncertainty_us(clock), clock->state};
	}
}

/* For arrays whose items start with their time. */
static int compare_times(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

/* The index of the first such item that is not before `at`. */
static size_t first_from(const void *items, size_t count, size_t size, int64_t at)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (compare_times((const char *)items + middle * size, &at) < 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

struct ledger_clock ledger_clock_at(const struct ledger_host *host, int64_t at)
{
	struct ledger_clock nearest = {NUMBER_NULL, NUMBER_NULL, NUMBER_NULL, CLOCK_STATE_NULL};
	size_t after = first_from(host->clocks, host->clock_count, sizeof(nearest), at);
	int64_t distance_us = HOUR_US;

	for (size_t i = after ? after - 1 : 0; i <= after && i < host->clock_count; i++) {
		if (llabs(host->clocks[i].at - at) < distance_us) {
			nearest = host->clocks[i];
			distance_us = llabs(nearest.at - at);
		}
	}
	return nearest;
}

/*
 * A tracer that was paused, or whose output was stalled, reports its loss only afterwards. So a
 * loss may reach back to the last clock record, which shows that records were still getting out.
 */
static bool may_have_missed(const struct ledger_host *host, int64_t from_at, int64_t to_at)
{
	size_t loss = first_from(host->losses, host->loss_count, sizeof(int64_t), from_at);
	size_t clock = first_from(host->clocks, host->clock_count, sizeof(*host->clocks), to_at);

	if (!host->losses || loss == host->loss_count)
		return false;
	return !host->clocks || clock == host->clock_count ||
	       host->clocks[clock].at + LOSS_REPORT_US > host->losses[loss];
}

const struct store_period *ledger_period_at(const struct ledger *ledger, int64_t at)
{
	const struct store_period *found = NULL;

	for (size_t i = 0; i < ledger->coverage_count; i++) {
		const struct store_period *period = &ledger->coverage[i];

		if (period->from_at <= at && at <= period->to_at &&
		    (!found || period->to_at > found->to_at))
			found = period;
	}
	return found;
}

static bool was_watched(const struct ledger *ledger, int64_t at)
{
	for (const struct ledger_host *host = ledger->hosts; host; host = host->hh.next)
		if (may_have_missed(host, at, at + ledger->sent_resolution_us))
			return false;
	return ledger_period_at(ledger, at);
}

int64_t ledger_watched_send_at(const struct ledger *ledger, const struct ledger_event *event)
{
	if (was_watched(ledger, event->last_sent_at))
		return event->last_sent_at;
	return was_watched(ledger, event->sent_at) ? event->sent_at : NUMBER_NULL;
}

static enum ledger_state judge(const struct ledger *ledger, const struct ledger_event *event)
{
	/* A time given to the minute may have been at its end, and only what is certain is late. */
	int64_t slack_us = ledger->sent_resolution_us > SECOND_US ? ledger->sent_resolution_us : 0;

	if (!event->in_log)
		return LEDGER_UNEXPECTED;
	if (!event->attempts)
		return ledger_watched_send_at(ledger, event) == NUMBER_NULL ? LEDGER_NOT_COVERED
									    : LEDGER_LOST;
	if (event->acked_at == NUMBER_NULL && !event->attempts->next &&
	    event->attempts->open_until_at != NUMBER_NULL &&
	    event->attempts->open_until_at - event->sent_at <= ledger->late_us + slack_us)
		return LEDGER_NOT_COVERED;
	if (event->acked_at == NUMBER_NULL || event->stalled ||
	    event->acked_at - event->sent_at > ledger->late_us + slack_us)
		return LEDGER_LATE;
	if (event->applied_at == NUMBER_NULL
		    ? event->has_order
		    : event->applied_at - event->acked_at > ledger->late_us)
		return LEDGER_APPLIED_LATE;
	return LEDGER_ON_TIME;
}

static int compare_attempts(const struct ledger_attempt *a, const struct ledger_attempt *b)
{
	return compare_times(&a->arrived_at, &b->arrived_at);
}

static int compare_types(const struct ledger_attempt *a, const struct ledger_attempt *b)
{
	return (a->type_hash > b->type_hash) - (a->type_hash < b->type_hash)
		       ?: compare_attempts(a, b);
}

/* A PENDING notice that was acknowledged must not vouch for the RESULT that shares its id. */
static void find_stalled(const struct ledger *ledger, struct ledger_event *event)
{
	LL_SORT(event->attempts, compare_types);
	for (const struct ledger_attempt *first = event->attempts, *next; first; first = next) {
		int64_t acked_at = NUMBER_NULL;

		for (next = first; next && next->type_hash == first->type_hash; next = next->next)
			keep_earlier(&acked_at, next->acked_at);
		if (acked_at != event->acked_at &&
		    (acked_at == NUMBER_NULL || acked_at - first->arrived_at > ledger->late_us))
			event->stalled = first;
	}
}

static bool is_shortened_in_log(const struct ledger *ledger, const struct ledger_event *event)
{
	const struct ledger_event *other = NULL;

	if (!event->in_log && *event->id == '0')
		other = find_event(ledger, event->id + strspn(event->id, "0"));
	return other && !other->attempts;
}

static int compare_events(const struct ledger_event *a, const struct ledger_event *b)
{
	if (a->state != b->state)
		return (int)a->state - (int)b->state;
	return (a->in_log ? compare_times(&a->sent_at, &b->sent_at)
			  : compare_attempts(a->attempts, b->attempts))
		       ?: strcmp(a->id, b->id);
}

void ledger_settle(struct ledger *ledger)
{
	struct ledger_event *event, *next;

	for (struct ledger_host *host = ledger->hosts; host; host = host->hh.next) {
		if (host->losses)
			qsort(host->losses, host->loss_count, sizeof(int64_t), compare_times);
		if (host->clocks)
			qsort(host->clocks, host->clock_count, sizeof(*host->clocks),
			      compare_times);
	}
	HASH_ITER(hh, ledger->events, event, next) {
		if (event->in_log && !is_in_range(ledger, event->sent_at)) {
			remove_event(ledger, event);
			continue;
		}
		find_stalled(ledger, event);
		ledger->shortened += is_shortened_in_log(ledger, event);
		LL_SORT(event->attempts, compare_attempts);
		event->state = judge(ledger, event);
		ledger->counts[event->state]++;
		ledger->early += event->in_log && event->attempts &&
				 event->attempts->arrived_at < event->sent_at - EARLY_US;
	}
	HASH_SORT(ledger->events, compare_events);
}

void ledger_clear(struct ledger *ledger)
{
	struct ledger_host *host = ledger->hosts;

	while (ledger->events)
		remove_event(ledger, ledger->events); // NOLINT(clang-analyzer-unix.Malloc)
	HASH_CLEAR(hh, ledger->hosts);
	for (struct ledger_host *next; host; host = next) {
		next = host->hh.next;
		free(host->clocks);
		free(host->losses);
		free(host);
	}
}
