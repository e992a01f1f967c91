#include "timeline/callback.h"

#include "base/utf8.h"
#include "timeline/address.h"
#include "timeline/conn.h"
#include "timeline/exchange.h"
#include "timeline/identity.h"
#include "timeline/marks.h"
#include "timeline/match.h"
#include "timeline/segments.h"
#include "timeline/workers.h"

#define QUEUE_WORTH_NAMING_NS (5 * MS_NS)

#define COPY_TEXT(field, text) utf8_copy(field, sizeof(field), text, strlen(text))

struct draft {
	struct callback *callback;
	int64_t wall_offset_ns;
	enum outcome outcome;
	uint64_t end_mono_ns;
};

void callback_start_record(const struct timeline *timeline, struct record *record,
			   enum record_type type)
{
	record_init(record, type);
	memcpy(record->host, timeline->host, sizeof(record->host));
}

static char *put_hex(char *out, uint64_t number, int digits)
{
	while (digits--)
		*out++ = "0123456789abcdef"[number >> 4 * digits & 15];
	return out;
}

void callback_id(const struct timeline *timeline, uint64_t serial, char id[RECORD_ID_SIZE])
{
	id = put_hex(id, timeline->options.run_id, 16);
	*id++ = '-';
	*put_hex(id, serial, 10) = '\0';
}

static int64_t at(const struct draft *draft, uint64_t mono_ns)
{
	return wall_us(mono_ns, draft->wall_offset_ns);
}

/* Null for what came after `limit_mono_ns`. */
static int64_t at_most(const struct draft *draft, uint64_t mono_ns, uint64_t limit_mono_ns)
{
	return at(draft, mono_ns <= limit_mono_ns ? mono_ns : 0);
}

static int64_t status_of(const struct exchange *exchange)
{
	return exchange->status > STATUS_UNKNOWN ? exchange->status : NUMBER_NULL;
}

/* Past the limit, the oldest hop behind the edge makes room. */
static struct hop *new_hop(struct callback *callback)
{
	if (callback->hop_count == RECORD_HOPS_MAX)
		memmove(&callback->hops[1], &callback->hops[2],
			(--callback->hop_count - 1) * sizeof(struct hop));
	struct hop *hop = &callback->hops[callback->hop_count++];

	hop->role = ROLE_NULL;
	hop->name[0] = '\0';
	hop->pid = hop->accepted_at = hop->read_at = hop->replied_at = NUMBER_NULL;
	return hop;
}

/* `caller` is the exchange as the other end saw it. `conn` and `request` may be NULL. */
static struct hop *add_hop(const struct draft *draft, const struct exchange *caller,
			   const struct conn *conn, const struct exchange *request)
{
	const struct process *process = request ? request->process : conn ? conn->process : NULL;
	struct hop *hop = new_hop(draft->callback);

	address_format(hop->address, &caller->conn->server, caller->conn->path);
	hop->status = status_of(caller);
	hop->result = caller->result;
	if (!hop->result)
		hop->result = draft->outcome == OUTCOME_UNFINISHED ? HOP_UNFINISHED : HOP_ABANDONED;
	if (process) {
		hop->role = process->is_proxy ? ROLE_PROXY : ROLE_APP;
		hop->pid = process->pid ? (int64_t)process->pid : NUMBER_NULL;
		COPY_TEXT(hop->name, process->name);
	}
	if (conn && caller->is_first)
		hop->accepted_at = at(draft, conn->accepted_mono_ns);
	if (request)
		hop->read_at = at(draft, request->began.mono_ns);
	if (request && request->result == HOP_ANSWERED)
		hop->replied_at = at(draft, request->answered.mono_ns);
	return hop;
}

static void add_tries(const struct draft *draft, const struct exchange *request)
{
	while (request && !request->is_ambiguous) {
		const struct exchange *try, *inner = NULL;

		LL_FOREACH2(request->tries, try, try_next) {
			inner = try->callee && !try->callee->is_lost ? try->callee : NULL;
			add_hop(draft, try,
				inner ? inner->conn : conn_peer(try->timeline, try->conn), inner);
		}
		request = inner;
	}
}

/* The app answered if its status went all the way back. Null where the trail cannot be followed. */
static enum answered_by who_answered(const struct exchange *request)
{
	while (request && request->process->is_proxy) {
		const struct exchange *try = exchange_last_try(request);

		if (request->is_ambiguous || request->is_blind)
			return ANSWERED_BY_NULL;
		if (!try || !try->status ||
		    (try->status != request->status && request->status != STATUS_UNKNOWN &&
		     try->status != STATUS_UNKNOWN))
			return ANSWERED_BY_EDGE;
		request = try->callee && try->callee->status ? try->callee : NULL;
	}
	return ANSWERED_BY_APP;
}

static void fill_request(const struct draft *draft, const struct exchange *edge)
{
	struct callback *callback = draft->callback;
	bool is_answered = draft->outcome == OUTCOME_ANSWERED;

	callback_id(edge->timeline, edge->serial, callback->id);
	address_format(callback->peer, &edge->conn->client, NULL);
	/* The first bytes on a connection, if they were never read, may be a ClientHello. */
	if (edge->began.mono_ns || !edge->is_first)
		callback->first_byte_at = at(draft, edge->first_byte_mono_ns);
	callback->edge_at = at(draft, edge->began.mono_ns);
	if (edge->is_first && edge->conn->is_decrypted && !edge->conn->is_midway)
		callback->tls_at = at(draft, edge->conn->tls_mono_ns);
	if (edge->has_head) {
		COPY_TEXT(callback->protocol, edge->protocol);
		COPY_TEXT(callback->method, edge->print.method);
		utf8_copy(callback->path, sizeof(callback->path), edge->path, edge->path_length);
	}
	callback->outcome = draft->outcome;
	if (is_answered) {
		callback->replied_at = at(draft, edge->answered.mono_ns);
		callback->answered_by = who_answered(edge);
	}
	/* An answer that was begun in time has a status, even if it was never finished. */
	if (is_answered ||
	    (edge->result != HOP_ANSWERED && edge->answered.mono_ns <= draft->end_mono_ns))
		callback->status = status_of(edge);
}

static void fill_event(const struct draft *draft, const struct exchange *edge)
{
	const struct provider_facts *facts = edge->facts;
	struct callback *callback = draft->callback;

	if (!facts)
		return;
	if (facts->provider)
		COPY_TEXT(callback->provider, facts->provider);
	memccpy(callback->event_id, facts->event_id, 0, sizeof(callback->event_id));
	memccpy(callback->event_type, facts->event_type, 0, sizeof(callback->event_type));
	callback->paid_at = facts->paid_at;
	callback->sent_at = facts->sent_at;
	callback->attempt_sent_at = facts->attempt_sent_at;
	if (edge->attempt)
		callback->attempt = edge->attempt;
	if (draft->outcome == OUTCOME_SENDER_LEFT || draft->outcome == OUTCOME_NO_REPLY)
		callback->acked = provider_acked(edge->reading, 0, false);
	else if (draft->outcome == OUTCOME_ANSWERED && edge->status != STATUS_UNKNOWN)
		callback->acked = provider_acked(edge->reading, edge->status, edge->is_compressed);
}

static void fill_app(const struct draft *draft, const struct exchange *edge,
		     const struct course *course)
{
	const struct timeline_options *options = &edge->timeline->options;
	const struct exchange *app = course->app;
	struct callback *callback = draft->callback;
	uint64_t limit_mono_ns = course->limit_mono_ns;
	int64_t *probed_at[PROBE_COUNT] = {NULL, &callback->handled_at, &callback->visible_at};

	for (int kind = PROBE_DONE; kind < PROBE_COUNT; kind++) {
		uint64_t mono_ns = app ? app->probe_mono_ns[kind] : 0;

		*probed_at[kind] = at_most(draft, mono_ns ? mono_ns : edge->probe_mono_ns[kind],
					   draft->end_mono_ns);
	}
	if (app && app->result == HOP_ANSWERED && !options->has_done_probe)
		callback->handled_at = at_most(draft, app->answered.mono_ns, limit_mono_ns);
	if (callback->handled_at != NUMBER_NULL)
		callback->handled_by =
			options->has_done_probe ? HANDLED_BY_PROBE : HANDLED_BY_RESPONSE;
	if (!app || !app->began.mono_ns)
		return;
	if (app->entry.mono_ns)
		callback->received_at = at_most(draft, app->entry.mono_ns, limit_mono_ns);
	else if (!options->has_entry_probe || app->status || app->result)
		callback->received_at = at_most(draft, app->began.mono_ns, limit_mono_ns);
	if (callback->received_at != NUMBER_NULL)
		callback->entry = app->entry.mono_ns ? app->entry_kind : ENTRY_READ;
	if (course->downstream && callback->handler_us[HANDLER_DOWNSTREAM] > 0)
		address_format(callback->downstream_peer, &course->downstream->server,
			       course->downstream->path);
}

/* Every proxy on the way must have decided which tries are this request's. */
static void settle(struct exchange *request)
{
	while (request && request->process->is_proxy) {
		match_settle(request);
		const struct exchange *try = exchange_last_try(request);

		request = try ? try->callee : NULL;
	}
}

static void fill(struct draft *draft, struct exchange *edge)
{
	struct callback *callback = draft->callback;
	struct course course;

	segments_measure(edge, draft->end_mono_ns, draft->wall_offset_ns, callback, &course);
	callback->link = course.link;
	fill_request(draft, edge);
	fill_event(draft, edge);
	fill_app(draft, edge, &course);
	record_compute_lags(callback);
	struct hop *first = add_hop(draft, edge, edge->conn, edge);

	if (draft->outcome == OUTCOME_SENDER_LEFT)
		first->result = HOP_ABANDONED;
	add_tries(draft, edge);
	if (course.queued_to_mono_ns - course.queued_from_mono_ns >= QUEUE_WORTH_NAMING_NS)
		workers_held_by(edge->timeline, course.queued_on, course.queued_from_mono_ns,
				course.queued_to_mono_ns, callback->held_by);
}

void callback_write(struct exchange *edge, enum outcome outcome, uint64_t end_mono_ns)
{
	const struct timeline_options *options = &edge->timeline->options;
	struct receipt receipt = {.exists = true};
	struct record record;
	uint64_t idle_ns;

	settle(edge);
	identity_end(edge);
	if (edge->is_wanted) {
		uint64_t arrived_mono_ns = segments_arrival(edge, &idle_ns);
		struct callback *callback = &record.callback;
		struct draft draft = {callback,
				      options->wall_offset_ns(options->context, arrived_mono_ns),
				      outcome, end_mono_ns};

		callback_start_record(edge->timeline, &record, RECORD_CALLBACK);
		callback->arrived_at = at(&draft, arrived_mono_ns);
		fill(&draft, edge);
		options->emit(options->context, &record);

		receipt.serial = edge->serial;
		receipt.wall_offset_ns = draft.wall_offset_ns;
		receipt.event_key = edge->event_key;
		receipt.given = (callback->received_at != NUMBER_NULL) << PROBE_ENTRY |
				(callback->handled_at != NUMBER_NULL) << PROBE_DONE |
				(callback->visible_at != NUMBER_NULL) << PROBE_VISIBLE;
	}
	marks_start(edge, &receipt);
}
