#include "timeline/join/pending.h"

#include "timeline/emit/callback.h"
#include "timeline/emit/counts.h"
#include "timeline/join/borrowing.h"
#include "timeline/join/identity.h"
#include "timeline/join/marks.h"
#include "timeline/join/settle.h"
#include "timeline/join/stake.h"
#include "timeline/model/lifetime.h"
#include "timeline/model/tenants.h"

void pending_await(struct joiner *joiner, struct conn *conn)
{
	conn->label = (struct label){.number = ++joiner->last_number};
}

void pending_open(struct joiner *joiner, struct edge *edge)
{
	edge->label = edge->exchange->conn->label;
	pending_await(joiner, edge->exchange->conn);
	edge->is_pending = true;
	edge->serial = ++joiner->last_serial;
	identity_begin(joiner, edge);
}

void pending_set_due(struct joiner *joiner, struct edge *edge, uint64_t due_mono_ns)
{
	if (!edge->due_mono_ns)
		DL_APPEND2(joiner->due, edge, due_prev, due_next);
	edge->due_mono_ns = due_mono_ns;
}

/* From when the records that are still to come on this one's connection may need its wire. */
static uint64_t wire_needed_from(const struct joiner *joiner, const struct exchange *ended)
{
	const struct exchange *other;

	DL_FOREACH2(ended->conn->exchanges, other, conn_next)
		if (exchange_is_pending(other))
			return other->is_first ? 0 : other->request.first_byte_mono_ns;
	return earlier(or_never(ended->answer.latest.mono_ns), joiner->model->now_mono_ns);
}

static void close_edge(struct joiner *joiner, struct edge *edge)
{
	if (edge->due_mono_ns)
		DL_DELETE2(joiner->due, edge, due_prev, due_next);
	edge->due_mono_ns = 0;
	stake_fix(joiner->model, edge->exchange);
	edge->is_pending = false;
	if (edge->exchange->conn->wire)
		lifetime_trim_wire(joiner->model, edge->exchange->conn,
				   wire_needed_from(joiner, edge->exchange));
	identity_forget(joiner, edge);
	lifetime_review(joiner->model, edge->exchange);
}

static struct receipt report(struct joiner *joiner, const struct exchange *exchange,
			     enum outcome outcome, uint64_t end_mono_ns)
{
	if (!stake_has_id(exchange->edge) && stake_may_be_callback(exchange))
		emitter_note_blindness(joiner->emitter);
	if (exchange->edge->is_wanted)
		return callback_write(joiner->emitter, exchange->edge, outcome, end_mono_ns);
	counts_unwanted(joiner->emitter);
	return (struct receipt){.exists = true};
}

void pending_write(struct joiner *joiner, struct exchange *exchange, enum outcome outcome,
		   uint64_t end_mono_ns)
{
	enum standing standing = tenant_standing_on(joiner->model, exchange->conn);
	struct receipt receipt = {.exists = true};

	if (!exchange_is_pending(exchange))
		return;
	settle_chain(joiner, exchange);
	borrowing_conclude(joiner, exchange);
	identity_end(joiner, exchange->edge);
	identity_count(joiner);
	if (standing == STANDING_IN_DOUBT && stake_counts(joiner->model, exchange))
		counts_lost(joiner->emitter, 1);
	else if (standing == STANDING_TRACED)
		receipt = report(joiner, exchange, outcome, end_mono_ns);
	marks_start(joiner, exchange, receipt);
	close_edge(joiner, exchange->edge);
}

void pending_lose(struct joiner *joiner, struct exchange *exchange)
{
	if (!exchange_is_pending(exchange))
		return;
	if (tenant_standing_on(joiner->model, exchange->conn) != STANDING_REFUSED &&
	    stake_counts(joiner->model, exchange))
		counts_lost(joiner->emitter, 1);
	close_edge(joiner, exchange->edge);
}

void pending_withdraw(struct joiner *joiner, struct exchange *exchange)
{
	if (!exchange_is_pending(exchange))
		return;
	/* The same request may come again, as plaintext. */
	exchange->conn->label = exchange->edge->label;
	close_edge(joiner, exchange->edge);
}
