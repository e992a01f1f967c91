#include "timeline/ending.h"

#include "timeline/callback.h"
#include "timeline/exchange.h"
#include "timeline/identity.h"
#include "timeline/marks.h"
#include "timeline/match.h"
#include "timeline/notes.h"
#include "timeline/threads.h"

typedef void exchange_step(struct exchange *exchange);

/* A step may free any exchange but the one in hand, so the next is found only afterwards. */
static void each_on_conn(struct conn *conn, exchange_step *step)
{
	struct exchange *exchange = conn->exchanges;

	if (exchange)
		exchange->holders |= HELD_FOR_NOW;
	while (exchange) {
		step(exchange);
		struct exchange *next = exchange->conn_next;

		if (next)
			next->holders |= HELD_FOR_NOW;
		exchange_release(exchange, HELD_FOR_NOW);
		exchange = next;
	}
}

static void each_in_timeline(struct timeline *timeline, exchange_step *step)
{
	struct exchange *exchange = timeline->exchanges;

	if (exchange)
		exchange->holders |= HELD_FOR_NOW;
	while (exchange) {
		step(exchange);
		struct exchange *next = exchange->next;

		if (next)
			next->holders |= HELD_FOR_NOW;
		exchange_release(exchange, HELD_FOR_NOW);
		exchange = next;
	}
}

/* 0 takes it off the list. */
static void set_due(struct exchange *edge, uint64_t due_mono_ns)
{
	if (due_mono_ns && !edge->due_mono_ns)
		DL_APPEND2(edge->timeline->due, edge, due_prev, due_next);
	else if (!due_mono_ns && edge->due_mono_ns)
		DL_DELETE2(edge->timeline->due, edge, due_prev, due_next);
	edge->due_mono_ns = due_mono_ns;
}

static bool awaits_record(const struct exchange *exchange)
{
	return exchange->holders & HELD_FOR_RECORD;
}

static void stop_awaiting(struct exchange *edge)
{
	set_due(edge, 0);
	identity_forget(edge);
	exchange_release(edge, HELD_FOR_RECORD);
}

static void write_record(struct exchange *edge, enum outcome outcome, uint64_t end_mono_ns)
{
	if (!awaits_record(edge))
		return;
	callback_write(edge, outcome, end_mono_ns);
	stop_awaiting(edge);
}

/* A try that its proxy has half-closed can still be answered, and so end twice. */
static void end(struct exchange *exchange, enum hop_result result, uint64_t mono_ns)
{
	exchange->result = result;
	exchange->ended_mono_ns = mono_ns;
	if (exchange_is_try(exchange)) {
		match_try_ended(exchange);
	} else if (exchange_is_proxied(exchange)) {
		match_settle(exchange);
	} else {
		threads_end(exchange);
		marks_write(exchange);
	}
}

/* An answer whose end could not be seen ended with its last bytes, if the proxy passed it on. */
static void end_adrift_answers(struct exchange *edge)
{
	for (struct exchange *hop = edge; hop; hop = hop->callee ?: exchange_last_try(hop)) {
		const struct protocol *protocol = hop->conn->protocol;

		if (!hop->result && hop->status && protocol && protocol_answer_is_adrift(protocol))
			end(hop, HOP_ANSWERED, hop->answered.mono_ns);
		if (hop->result != HOP_ANSWERED)
			return;
	}
}

/* By what is known now. An answer after the sender's FIN counts, unless it drew a reset. */
static void conclude(struct exchange *edge)
{
	const struct conn *conn = edge->conn;

	end_adrift_answers(edge);

	bool is_answered = edge->result == HOP_ANSWERED;

	/* The answer may have been written where no probe saw it. */
	if (!is_answered && conn->is_decrypted && !conn->offset[WRITES] &&
	    tls_is_partial(edge->timeline))
		ending_lost(edge);
	else if (is_answered && !(conn->was_reset && conn->left_mono_ns < edge->answered.mono_ns))
		write_record(edge, OUTCOME_ANSWERED, edge->answered.mono_ns);
	else if (conn->left_mono_ns)
		write_record(edge, OUTCOME_SENDER_LEFT, conn->left_mono_ns);
	else if (edge->result)
		write_record(edge, OUTCOME_NO_REPLY, edge->ended_mono_ns);
	else
		write_record(edge, OUTCOME_UNFINISHED, edge->timeline->now_mono_ns);
}

static void wait_for_sender(struct exchange *edge)
{
	if (!awaits_record(edge))
		return;
	if (edge->result == HOP_ANSWERED && edge->conn->was_reset)
		conclude(edge);
	else if (!edge->due_mono_ns)
		set_due(edge, edge->timeline->now_mono_ns + FIN_WAIT_NS);
}

void ending_await(struct exchange *edge)
{
	edge->holders |= HELD_FOR_RECORD;
	edge->serial = ++edge->timeline->last_serial;
	identity_begin(edge);
	if (edge->conn->left_mono_ns)
		wait_for_sender(edge);
}

void ending_write_now(struct exchange *edge)
{
	ending_await(edge);
	conclude(edge);
}

void ending_sender_left(struct conn *edge)
{
	each_on_conn(edge, wait_for_sender);
}

void ending_answered(struct exchange *exchange)
{
	const struct conn *conn = exchange->conn;
	uint64_t now_mono_ns = exchange->timeline->now_mono_ns;

	if (!exchange->answered.mono_ns)
		exchange->answered.mono_ns = now_mono_ns;
	end(exchange, HOP_ANSWERED, exchange->answered.mono_ns);
	if (!awaits_record(exchange))
		return;
	if (exchange->is_answered_early || (conn->left_mono_ns && !conn->was_reset))
		set_due(exchange,
			earlier(now_mono_ns + ANSWER_WAIT_NS, or_never(exchange->due_mono_ns)));
	else
		conclude(exchange);
}

void ending_read_on(struct exchange *exchange)
{
	if (awaits_record(exchange) && !exchange->conn->left_mono_ns)
		conclude(exchange);
}

void ending_reset(struct exchange *exchange, bool by_client)
{
	uint64_t now_mono_ns = exchange->timeline->now_mono_ns;

	end(exchange, by_client ? HOP_ABANDONED : HOP_CLOSED, now_mono_ns);
	if (by_client)
		write_record(exchange, OUTCOME_SENDER_LEFT, now_mono_ns);
	else if (awaits_record(exchange))
		conclude(exchange);
}

static void end_with_conn(struct exchange *exchange)
{
	const struct conn *conn = exchange->conn;
	bool peer_left = conn->left_mono_ns != 0;

	if (exchange->result)
		return;
	if (exchange_is_try(exchange))
		end(exchange, peer_left ? HOP_CLOSED : HOP_ABANDONED,
		    peer_left ? conn->left_mono_ns : conn->closed_mono_ns);
	else
		end(exchange, peer_left ? HOP_ABANDONED : HOP_CLOSED, conn->closed_mono_ns);
	if (awaits_record(exchange))
		conclude(exchange);
}

void ending_conn_closed(struct conn *conn)
{
	each_on_conn(conn, end_with_conn);
}

void ending_lost(struct exchange *exchange)
{
	exchange->is_lost = true;
	if (awaits_record(exchange)) {
		notes_lost(exchange->timeline, 1);
		stop_awaiting(exchange);
	}
	match_forget(exchange);
	threads_forget(exchange);
	exchange_release(exchange, HELD_FOR_MARKS);
}

static void leave_parser(struct exchange *exchange)
{
	if (exchange->holders & HELD_BY_PARSER && !exchange->result)
		ending_lost(exchange);
	exchange_release(exchange, HELD_BY_PARSER);
	if (awaits_record(exchange))
		conclude(exchange);
}

void ending_parser_gone(struct conn *conn)
{
	each_on_conn(conn, leave_parser);
}

void ending_discard(struct exchange *exchange)
{
	exchange->holders |= HELD_FOR_NOW;
	ending_lost(exchange);
	exchange_release(exchange, HELD_FOR_NOW);
}

/* What has been answered is complete, and may still get marks by its id. */
static void discard_if_open(struct exchange *exchange)
{
	if (awaits_record(exchange) && exchange->result)
		conclude(exchange);
	ending_lost(exchange);
}

void ending_discard_all(struct timeline *timeline)
{
	each_in_timeline(timeline, discard_if_open);
}

static void expire(struct exchange *exchange)
{
	struct timeline *timeline = exchange->timeline;

	exchange->holders |= HELD_FOR_NOW;
	exchange->born_mono_ns = timeline->now_mono_ns;
	DL_DELETE(timeline->exchanges, exchange);
	DL_APPEND(timeline->exchanges, exchange);
	/* A request that has just been written has another period in which to get its marks. */
	if (awaits_record(exchange))
		conclude(exchange);
	else if (exchange->result || exchange->was_expired)
		ending_lost(exchange);
	exchange->was_expired = true;
	exchange_release(exchange, HELD_FOR_NOW);
}

void ending_tick(struct timeline *timeline)
{
	struct exchange *exchange, *next;

	DL_FOREACH_SAFE2(timeline->due, exchange, next, due_next)
		if (exchange->due_mono_ns <= timeline->now_mono_ns)
			conclude(exchange);
	while (timeline->exchanges &&
	       timeline->now_mono_ns - timeline->exchanges->born_mono_ns >= OPEN_MAX_NS)
		expire(timeline->exchanges);
}

static void conclude_if_awaited(struct exchange *exchange)
{
	if (awaits_record(exchange))
		conclude(exchange);
}

void ending_finish(struct timeline *timeline)
{
	each_in_timeline(timeline, conclude_if_awaited);
}
