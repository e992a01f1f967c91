#include "timeline/emit/callback.h"

#include "provider/balancer.h"
#include "timeline/emit/address.h"
#include "timeline/emit/children.h"
#include "timeline/emit/handler.h"
#include "timeline/emit/held.h"
#include "timeline/emit/hops.h"
#include "timeline/emit/stalls.h"

/* Null for what came after `limit_mono_ns`. */
static int64_t at_most(const struct draft *draft, uint64_t mono_ns, uint64_t limit_mono_ns)
{
	return draft_at(draft, mono_ns <= limit_mono_ns ? mono_ns : 0);
}

static void fill_request(const struct draft *draft)
{
	const struct exchange *edge = draft->edge;
	const struct request *request = &edge->request;
	const struct conn *conn = edge->conn;
	struct callback *callback = draft->callback;

	address_format(callback->peer, &conn->client, NULL);
	/* The first bytes on a connection, if they were never read, may be a ClientHello. */
	if (request->began.mono_ns || !edge->is_first)
		callback->first_byte_at = draft_at(draft, request->first_byte_mono_ns);
	if (conn->wire && conn->wire->resent)
		callback->retransmissions = conn->wire->resent;
	callback->edge_at = draft_at(draft, request->began.mono_ns);
	if (edge->is_first && (conn->stream.is_decrypted || edge->is_opaque) &&
	    !conn->stream.is_midway)
		callback->tls_at = draft_at(draft, conn->tls_mono_ns);
	if (request->has_head) {
		COPY_TEXT(callback->protocol, request->protocol);
		COPY_TEXT(callback->method, request->print.method);
		utf8_copy(callback->path, sizeof(callback->path), request->path,
			  request->path_length);
	}
}

static void fill_answer(const struct draft *draft)
{
	const struct exchange *edge = draft->edge;
	uint64_t answered_mono_ns = edge->answer.latest.mono_ns;
	struct callback *callback = draft->callback;
	bool is_answered = draft->outcome == OUTCOME_ANSWERED;

	callback->outcome = draft->outcome;
	if (is_answered)
		callback->replied_at = draft_at(draft, answered_mono_ns);
	/* An answer that was begun in time has a status, even if it was never finished. */
	if (is_answered || (edge->result != HOP_ANSWERED && answered_mono_ns <= draft->end_mono_ns))
		callback->status = draft_status(edge);
}

static void fill_event(const struct draft *draft, const struct edge *edge)
{
	const struct answer *answer = &edge->exchange->answer;
	const struct provider_facts *facts = edge->facts;
	struct callback *callback = draft->callback;

	if (draft->model->options.path_count && edge->is_wanted)
		callback->is_callback = TRUTH_TRUE;
	callback->read_whole = facts ? facts->read_whole : TRUTH_FALSE;
	if (!facts)
		return;
	callback->zone_assumed = facts->zone_assumed;
	callback->balancer_at = balancer_plausible_at(facts->balancer_at, callback->arrived_at);
	memccpy(callback->forwarded_for, facts->forwarded_for, 0, sizeof(callback->forwarded_for));
	if (facts->provider)
		COPY_TEXT(callback->provider, facts->provider);
	memccpy(callback->event_id, facts->event_id, 0, sizeof(callback->event_id));
	memccpy(callback->event_type, facts->event_type, 0, sizeof(callback->event_type));
	memccpy(callback->payment_id, facts->payment_id, 0, sizeof(callback->payment_id));
	memccpy(callback->order_id, facts->order_id, 0, sizeof(callback->order_id));
	if (facts->batch_events)
		callback->batch_events = facts->batch_events;
	callback->paid_at = facts->paid_at;
	callback->sent_at = facts->sent_at;
	callback->attempt_sent_at = facts->attempt_sent_at;
	if (edge->attempt)
		callback->attempt = edge->attempt;
	if (!edge->reading)
		return;
	if (draft->outcome == OUTCOME_SENDER_LEFT || draft->outcome == OUTCOME_NO_REPLY)
		callback->acked = provider_acked(edge->reading, 0, false);
	else if (draft->outcome == OUTCOME_ANSWERED && answer->status != STATUS_UNKNOWN)
		callback->acked =
			provider_acked(edge->reading, answer->status, answer->is_compressed);
}

/* A probe that passes an event id is noted at the edge, and any other at the app. */
static int64_t fired_at(const struct draft *draft, const struct exchange *app, enum probe_kind kind)
{
	uint64_t mono_ns = app ? app->firings.mono_ns[kind] : 0;

	return at_most(draft, mono_ns ? mono_ns : draft->edge->firings.mono_ns[kind],
		       draft->end_mono_ns);
}

static void fill_handled(const struct draft *draft, const struct course *course)
{
	const struct exchange *app = course->app ? &course->app->exchange : NULL;
	bool has_done_probe = draft->model->options.has_done_probe;
	struct callback *callback = draft->callback;

	callback->visible_at = fired_at(draft, app, PROBE_VISIBLE);
	if (app && app->result == HOP_ANSWERED && !has_done_probe)
		callback->handled_at =
			at_most(draft, app->answer.latest.mono_ns, course->limit_mono_ns);
	else
		callback->handled_at = fired_at(draft, app, PROBE_DONE);
	if (callback->handled_at != NUMBER_NULL)
		callback->handled_by = has_done_probe ? HANDLED_BY_PROBE : HANDLED_BY_RESPONSE;
}

static void fill_received(const struct draft *draft, const struct course *course)
{
	const struct exchange *app = &course->app->exchange;
	uint64_t entry_mono_ns = course->app->entry.mono_ns;
	struct callback *callback = draft->callback;

	if (entry_mono_ns)
		callback->received_at = at_most(draft, entry_mono_ns, course->limit_mono_ns);
	else if (!draft->model->options.has_entry_probe || app->answer.status || app->result)
		callback->received_at =
			at_most(draft, app->request.began.mono_ns, course->limit_mono_ns);
	if (callback->received_at != NUMBER_NULL)
		callback->entry = entry_mono_ns ? app->firings.entry : ENTRY_READ;
}

/* Starts the record, and fills in what needs no more than the request on the traced port. */
static struct draft begin(const struct emitter *emitter, const struct edge *edge,
			  enum outcome outcome, uint64_t end_mono_ns, struct record *record)
{
	uint64_t idle_ns, arrived_mono_ns = segments_arrival(edge->exchange, &idle_ns);
	const struct draft draft = {
		.callback = &record->callback,
		.model = emitter->model,
		.edge = edge->exchange,
		.outcome = outcome,
		.end_mono_ns = end_mono_ns,
		.wall_offset_ns = emitter_wall_offset_ns(emitter, arrived_mono_ns),
	};

	emitter_start_record(emitter, record, RECORD_CALLBACK);
	emitter_callback_id(emitter, edge->label.number, draft.callback->id);
	draft.callback->arrived_at = draft_at(&draft, arrived_mono_ns);
	fill_request(&draft);
	fill_answer(&draft);
	fill_event(&draft, edge);
	return draft;
}

void callback_complete(const struct emitter *emitter, const struct draft *draft,
		       struct course *course, struct calls_account account)
{
	struct callback *callback = draft->callback;

	fill_handled(draft, course);
	if (course->app && course->app->exchange.request.began.mono_ns)
		fill_received(draft, course);
	course->handler.has_loop_alone = held_has_loop_alone(emitter, course);
	if (course->handler.from_mono_ns)
		handler_fill(draft, emitter->calls, course->app, &course->handler, account);
	record_compute_lags(callback);
	hops_fill(draft);
	held_fill(emitter, course, callback);
	children_fill(emitter->children, course, callback);
	stalls_fill(emitter->apps, course, callback);
}

struct draft callback_begin_open(const struct emitter *emitter, const struct edge *edge,
				 struct record *record)
{
	return begin(emitter, edge, OUTCOME_UNFINISHED, emitter->model->now_mono_ns, record);
}

struct receipt callback_write(const struct emitter *emitter, const struct edge *edge,
			      enum outcome outcome, uint64_t end_mono_ns)
{
	struct record record;
	const struct callback *callback = &record.callback;
	const struct draft draft = begin(emitter, edge, outcome, end_mono_ns, &record);
	struct calls_account account = {0};
	struct course course;

	segments_measure(&draft, &course);
	if (course.handler.from_mono_ns)
		account = calls_account(emitter->calls, course.app, course.handler.to_mono_ns,
					course.handler.is_cut);
	callback_complete(emitter, &draft, &course, account);
	emitter_send(emitter, &record);
	return (struct receipt){
		.exists = true,
		.serial = edge->serial,
		.number = edge->label.number,
		.wall_offset_ns = draft.wall_offset_ns,
		.event_key = edge->event_key,
		.given = (callback->received_at != NUMBER_NULL) << PROBE_ENTRY |
			 (callback->handled_at != NUMBER_NULL) << PROBE_DONE |
			 (callback->visible_at != NUMBER_NULL) << PROBE_VISIBLE,
	};
}
