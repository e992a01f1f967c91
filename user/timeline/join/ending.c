#include "timeline/join/ending.h"

#include "timeline/calls/calls.h"
#include "timeline/emit/counts.h"
#include "timeline/emit/mark.h"
#include "timeline/join/marks.h"
#include "timeline/join/match.h"
#include "timeline/join/pending.h"
#include "timeline/join/settle.h"
#include "timeline/join/threads.h"
#include "timeline/model/chain.h"

/*
 * A close has none of the thread's totals, so a handler's time cannot be split up to it. It moves
 * the end of an answer only if it came this late, and added a tenth to the exchange.
 */
#define LATE_CLOSE_NS (20 * MS_NS)
/* An answer that cannot be read has ended once its server has written nothing for this long. */
#define QUIET_NS SECOND_NS

/* A try that its proxy has half-closed can still be answered, and so end twice. */
static void end(struct joiner *joiner, struct exchange *exchange, enum hop_result result,
		uint64_t mono_ns)
{
	exchange->result = result;
	exchange->ended_mono_ns = mono_ns;
	if (exchange->role == EXCHANGE_TRY) {
		match_try_ended(joiner, exchange_as_try(exchange));
	} else if (exchange->role == EXCHANGE_AT_PROXY) {
		settle_request(joiner, exchange_at_proxy(exchange));
	} else {
		calls_end(joiner->emitter->calls, exchange_at_app(exchange));
		threads_end(joiner, exchange_at_app(exchange));
		mark_write_missing(joiner->emitter, exchange);
	}
}

/* Returns whether the server has closed after an answer that has no other end. */
static bool take_close_as_end(struct exchange *exchange)
{
	const struct conn *conn = exchange->conn;
	struct stamp *latest = &exchange->answer.latest;
	bool is_try = exchange->role == EXCHANGE_TRY;
	uint64_t closed_mono_ns = is_try ? conn->left_mono_ns : conn->closed_mono_ns;
	uint64_t took_ns =
		latest->mono_ns - earlier(exchange->request.began.mono_ns, latest->mono_ns);

	if (!closed_mono_ns || !conn->stream.parser ||
	    !protocol_answer_awaits_close(conn->stream.parser))
		return false;
	/* TLS has an end of its own, and nobody waits for the close once the client has left. */
	if (!conn->stream.is_decrypted && (is_try || !conn->left_mono_ns) &&
	    closed_mono_ns > latest->mono_ns + later(LATE_CLOSE_NS, took_ns / 10))
		*latest = (struct stamp){.mono_ns = closed_mono_ns};
	return true;
}

/*
 * The end of an answer can lie in bytes that were not copied. Such an answer is taken to have ended
 * with its latest bytes, provided that every hop before it has been answered. And Apache passes on
 * an answer that the app has ended by closing before it closes its own end.
 */
static void end_unframed_answers(struct joiner *joiner, struct exchange *edge)
{
	for (struct exchange *at = edge; at; at = chain_next(at)) {
		const struct protocol *parser = at->conn->stream.parser;

		if (!at->result && at->answer.status && parser &&
		    (protocol_answer_is_adrift(parser) || take_close_as_end(at)))
			end(joiner, at, HOP_ANSWERED, at->answer.latest.mono_ns);
		if (at->result != HOP_ANSWERED)
			return;
	}
}

static void end_in_doubt(struct joiner *joiner, struct exchange *exchange)
{
	counts_unseen(joiner->emitter, exchange->conn, UNSEEN_TLS_UNREADABLE);
	ending_withdraw(joiner, exchange);
}

static bool may_be_answered_unseen(const struct model *model, const struct conn *conn)
{
	return conn->stream.is_decrypted && !conn->stream.offset[WRITES] &&
	       model_tls_is_partial(model);
}

bool ending_may_have_passed(const struct model *model, const struct exchange *exchange)
{
	const struct conn *conn = exchange->conn;
	bool is_adrift = exchange->answer.status && conn->stream.parser &&
			 protocol_answer_is_adrift(conn->stream.parser);

	return exchange->answer.is_in_doubt || may_be_answered_unseen(model, conn) ||
	       (is_adrift && !(conn->wire && conn->wire->full.open_mono_ns));
}

void ending_conclude(struct joiner *joiner, struct exchange *exchange)
{
	const struct conn *conn = exchange->conn;

	if (!exchange_is_pending(exchange))
		return;
	end_unframed_answers(joiner, exchange);

	uint64_t answered_mono_ns = exchange->answer.latest.mono_ns;
	bool is_answered = exchange->result == HOP_ANSWERED;
	/* An answer after the sender's FIN counts, unless it drew a reset. */
	bool came_too_late = conn->was_reset && conn->left_mono_ns < answered_mono_ns;

	if (!is_answered && may_be_answered_unseen(joiner->model, conn))
		ending_lost(joiner, exchange);
	else if (is_answered && !came_too_late)
		pending_write(joiner, exchange, OUTCOME_ANSWERED, answered_mono_ns);
	else if (conn->left_mono_ns)
		pending_write(joiner, exchange, OUTCOME_SENDER_LEFT, conn->left_mono_ns);
	else if (exchange->answer.is_in_doubt)
		end_in_doubt(joiner, exchange);
	else if (exchange->result)
		pending_write(joiner, exchange, OUTCOME_NO_REPLY, exchange->ended_mono_ns);
	else
		pending_write(joiner, exchange, OUTCOME_UNFINISHED, joiner->model->now_mono_ns);
}

void ending_sender_left(struct joiner *joiner, struct exchange *exchange)
{
	if (!exchange_is_pending(exchange))
		return;
	if (exchange->result == HOP_ANSWERED && exchange->conn->was_reset)
		ending_conclude(joiner, exchange);
	else if (!exchange->edge->due_mono_ns)
		pending_set_due(joiner, exchange->edge, joiner->model->now_mono_ns + FIN_WAIT_NS);
}

/* The proxy has read a whole answer, so the last that its server wrote was the end of one. */
static void end_opaque_callee(struct joiner *joiner, struct exchange *callee)
{
	if (!callee || !callee->is_opaque || callee->answer.status ||
	    !callee->answer.latest.mono_ns)
		return;
	callee->answer.status = STATUS_UNKNOWN;
	callee->answer.began_mono_ns = callee->answer.latest.mono_ns;
	end(joiner, callee, HOP_ANSWERED, callee->answer.latest.mono_ns);
}

void ending_answered(struct joiner *joiner, struct exchange *exchange)
{
	const struct conn *conn = exchange->conn;
	uint64_t now_mono_ns = joiner->model->now_mono_ns;

	if (!exchange->answer.latest.mono_ns)
		exchange->answer.latest.mono_ns = now_mono_ns;
	take_close_as_end(exchange);
	end(joiner, exchange, HOP_ANSWERED, exchange->answer.latest.mono_ns);
	if (exchange->role == EXCHANGE_TRY)
		end_opaque_callee(joiner, exchange_as_try(exchange)->callee);
	if (!exchange_is_pending(exchange))
		return;
	if (exchange->answer.is_early || (conn->left_mono_ns && !conn->was_reset))
		pending_set_due(joiner, exchange->edge,
				earlier(now_mono_ns + ANSWER_WAIT_NS,
					or_never(exchange->edge->due_mono_ns)));
	else if (exchange->is_opaque && !conn->was_reset)
		pending_set_due(joiner, exchange->edge, now_mono_ns + QUIET_NS);
	else
		ending_conclude(joiner, exchange);
}

void ending_opaque_answer(struct joiner *joiner, struct exchange *exchange,
			  const struct stamp *stamp)
{
	exchange->answer.latest = *stamp;
	if (!exchange->answer.status) {
		exchange->answer.status = STATUS_UNKNOWN;
		exchange->answer.began_mono_ns = stamp->mono_ns;
		ending_answered(joiner, exchange);
		return;
	}
	exchange->ended_mono_ns = stamp->mono_ns;
	if (exchange_is_pending(exchange) && !exchange->conn->left_mono_ns)
		pending_set_due(joiner, exchange->edge, joiner->model->now_mono_ns + QUIET_NS);
}

void ending_withdraw(struct joiner *joiner, struct exchange *exchange)
{
	if (exchange->role == EXCHANGE_AT_APP)
		calls_withdraw(joiner->emitter->calls, exchange_at_app(exchange));
	pending_withdraw(joiner, exchange);
	ending_lost(joiner, exchange);
}

void ending_body_after_answer(struct joiner *joiner, struct exchange *exchange)
{
	if (!exchange->conn->left_mono_ns)
		ending_conclude(joiner, exchange);
}

void ending_reset(struct joiner *joiner, struct exchange *exchange, bool by_client)
{
	uint64_t now_mono_ns = joiner->model->now_mono_ns;

	end(joiner, exchange, by_client ? HOP_ABANDONED : HOP_CLOSED, now_mono_ns);
	if (by_client)
		pending_write(joiner, exchange, OUTCOME_SENDER_LEFT, now_mono_ns);
	else
		ending_conclude(joiner, exchange);
}

/* Whichever side closed first is at fault: the client has abandoned it, or the server closed it. */
void ending_conn_closed(struct joiner *joiner, struct exchange *exchange)
{
	const struct conn *conn = exchange->conn;

	if (exchange->result)
		return;
	if (exchange->role != EXCHANGE_TRY)
		end(joiner, exchange, conn->left_mono_ns ? HOP_ABANDONED : HOP_CLOSED,
		    conn->closed_mono_ns);
	else if (conn->left_mono_ns)
		end(joiner, exchange, HOP_CLOSED, conn->left_mono_ns);
	else
		end(joiner, exchange, HOP_ABANDONED, conn->closed_mono_ns);
	ending_conclude(joiner, exchange);
}

void ending_lost(struct joiner *joiner, struct exchange *exchange)
{
	exchange->is_lost = true;
	pending_lose(joiner, exchange);
	match_forget(joiner, exchange);
	marks_let_go(joiner, exchange);
	if (exchange->role == EXCHANGE_AT_APP)
		threads_forget(joiner, exchange_at_app(exchange));
}
