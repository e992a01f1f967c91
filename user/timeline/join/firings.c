#include "timeline/join/firings.h"

#include "timeline/emit/mark.h"
#include "timeline/emit/workers.h"
#include "timeline/join/attempts.h"
#include "timeline/join/identity.h"
#include "timeline/join/threads.h"
#include "timeline/model/chain.h"

static enum entry entry_of(const struct probe_event *event)
{
	return event->head.flags & EVENT_USDT ? ENTRY_USDT : ENTRY_UPROBE;
}

/* The handler starts here, so earlier waits are no part of it. */
static void enter_handler(struct app_request *app, const struct probe_event *event)
{
	app->entry = (struct stamp){event->head.mono_ns, event->thread, event->times};
	app->exchange.process->has_entry_probe = true;
	if (app->waits)
		*app->waits = (struct waits){0};
}

/* Only a probe's first firing for a request counts. */
static void stamp(struct joiner *joiner, struct exchange *exchange, const struct probe_event *event)
{
	if (exchange->firings.mono_ns[event->kind])
		return;
	exchange->firings.mono_ns[event->kind] = event->head.mono_ns;
	if (event->kind == PROBE_ENTRY) {
		exchange->firings.entry = entry_of(event);
		if (exchange->role == EXCHANGE_AT_APP)
			enter_handler(exchange_at_app(exchange), event);
	}
	mark_write_missing(joiner->emitter, exchange);
}

/* The firing belongs to the thread's only request that still lacks it. */
static bool bind_by_thread(struct joiner *joiner, const struct probe_event *event)
{
	const struct absences *absences =
		workers_absences(joiner->emitter->workers, event->tgid, event->thread);
	struct app_request *app = NULL, *only = NULL;
	bool has_request = absences;

	if (absences && absences->unfired[event->kind])
		return false;
	while ((app = threads_next(joiner, event->tgid, event->thread, app))) {
		has_request = true;
		if (app->exchange.firings.mono_ns[event->kind] ||
		    (event->kind == PROBE_ENTRY && app->exchange.result))
			continue;
		if (only)
			return false;
		only = app;
	}
	if (!only)
		return has_request;
	stamp(joiner, &only->exchange, event);
	if (only->exchange.result)
		threads_end(joiner, only);
	return true;
}

/* Whether a try that has not been joined to this request may have taken it to the app. */
static bool may_be_at_app(const struct proxy_request *request)
{
	return request && (request->is_ambiguous ||
			   (!request->tries && request->exchange.process->proxy.unmatched));
}

/* The firing belongs to the latest attempt at that event which has reached the app. */
static bool bind_by_id(struct joiner *joiner, const struct probe_event *event, const char *id)
{
	uint64_t key = identity_key(joiner, id, event->id_length);
	struct receipt *written = attempts_receipt(joiner->attempts, key);
	uint64_t serial = written ? written->serial : 0;
	struct exchange *latest = NULL;
	struct edge *edge;

	DL_FOREACH2(*identity_bucket(joiner, key), edge, event_next) {
		if (edge->event_key != key || edge->serial < serial)
			continue;
		if (chain_reached_app(chain_deepest(edge->exchange))) {
			latest = edge->exchange;
			serial = edge->serial;
		} else if (may_be_at_app(exchange_at_proxy(edge->exchange))) {
			return false;
		}
	}
	if (latest)
		stamp(joiner, event->kind == PROBE_ENTRY ? chain_deepest(latest) : latest, event);
	else if (written)
		mark_write_firing(joiner->emitter, written, event->kind, event->head.mono_ns,
				  entry_of(event));
	return latest || written;
}

void firings_take(struct joiner *joiner, const struct probe_event *event, const char *id)
{
	bool is_bound = id ? bind_by_id(joiner, event, id) : bind_by_thread(joiner, event);

	if (!is_bound && !(event->head.flags & EVENT_BUILT_IN))
		joiner->unbound_probes++;
}
