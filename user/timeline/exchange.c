#include "timeline/exchange.h"

#include "timeline/conn.h"
#include "timeline/dials.h"
#include "timeline/ending.h"
#include "timeline/identity.h"
#include "timeline/marks.h"
#include "timeline/match.h"
#include "timeline/notes.h"
#include "timeline/threads.h"

struct exchange *exchange_new(struct timeline *timeline, struct conn *conn, enum holder holder)
{
	/* glibc's calloc bypasses the per-thread cache. */
	struct exchange *exchange = malloc(sizeof(*exchange));

	if (!exchange)
		abort();
	*exchange = (struct exchange){.timeline = timeline};
	exchange->conn = conn;
	exchange->process = conn->process ? conn->process : &timeline->nobody;
	exchange->holders = holder;
	exchange->is_first = !conn->has_request;
	exchange->born_mono_ns = timeline->now_mono_ns;
	exchange->print.declared_length = -1;
	conn->has_request = true;
	conn->refs++;
	exchange->process->refs++;
	DL_APPEND2(conn->exchanges, exchange, conn_prev, conn_next);
	DL_APPEND(timeline->exchanges, exchange);
	timeline->exchange_count++;
	return exchange;
}

static void let_go(struct exchange *held)
{
	held->caller = NULL;
	exchange_release(held, HELD_BY_CALLER);
}

void exchange_release(struct exchange *exchange, enum holder holder)
{
	struct timeline *timeline = exchange->timeline;
	struct exchange *try, *next;

	if (!(exchange->holders & holder))
		return;
	exchange->holders &= ~holder;
	if (exchange->holders)
		return;
	LL_FOREACH_SAFE2(exchange->tries, try, next, try_next)
		let_go(try);
	if (exchange->callee)
		let_go(exchange->callee);
	DL_DELETE2(exchange->conn->exchanges, exchange, conn_prev, conn_next);
	DL_DELETE(timeline->exchanges, exchange);
	timeline->exchange_count--;
	exchange->process->refs--;
	conn_release(timeline, exchange->conn);
	if (exchange->path != exchange->short_path)
		free(exchange->path);
	free(exchange->waits);
	free(exchange);
}

struct exchange *exchange_last_try(const struct exchange *request)
{
	struct exchange *try = request->tries;

	while (try && try->try_next)
		try = try->try_next;
	return try;
}

struct exchange *exchange_deepest(struct exchange *request)
{
	for (;;) {
		struct exchange *next = request->callee;

		if (!next && !request->is_ambiguous && !request->is_blind)
			next = exchange_last_try(request);
		if (!next || next->is_lost)
			return request;
		request = next;
	}
}

uint64_t exchange_try_start(const struct exchange *try)
{
	return try->is_first && try->conn->dialed_mono_ns ? try->conn->dialed_mono_ns
							  : try->began.mono_ns;
}

bool exchange_awaits_callee(const struct exchange *exchange)
{
	const struct conn *conn = exchange->conn;

	return exchange_is_try(exchange) && exchange->began.mono_ns && !exchange->callee &&
	       !exchange->status && !conn->is_decrypted && (conn->server.is_unix || conn->peer_id);
}

/* Both ends of an upstream connection carry the same bytes, and the write is always seen first. */
static void pair(struct exchange *inner)
{
	struct conn *upstream = conn_peer(inner->timeline, inner->conn);
	struct exchange *try;

	if (!upstream)
		return;
	bool same_offsets = !upstream->is_old && !inner->conn->is_old;

	DL_FOREACH2(upstream->exchanges, try, conn_next) {
		if (try->callee || try->status || try->is_lost || try->stream != inner->stream ||
		    (same_offsets && try->stream_offset != inner->stream_offset))
			continue;
		try->callee = inner;
		inner->caller = try;
		inner->holders |= HELD_BY_CALLER;
		marks_hand_down(try, inner);
		return;
	}
}

/* Under TLS a byte's own place is unknown, and that of its record serves. */
static uint32_t seq_of(const struct feed *feed, uint64_t offset, uint32_t record_seq)
{
	return feed->conn->is_decrypted ? record_seq : feed->seq + (uint32_t)(offset - feed->fed);
}

static void *request_begin(void *context, uint32_t stream, uint64_t first_offset)
{
	struct timeline *timeline = context;
	const struct feed *feed = &timeline->feed;
	struct conn *conn = feed->conn;
	struct exchange *exchange = exchange_new(timeline, conn, HELD_BY_PARSER);

	conn->owes_body = true;
	exchange->stream = stream;
	exchange->stream_offset = feed->offset + (first_offset - feed->fed);
	if (exchange->is_first && !first_offset) {
		exchange->began = conn->first_read;
		exchange->first_byte_mono_ns = conn->first_byte_mono_ns;
	} else {
		exchange->began = feed->stamp;
		exchange->began.mono_ns = feed->read_mono_ns;
		exchange->first_byte_mono_ns =
			arrivals_of_byte(&conn->arrivals, seq_of(feed, first_offset, feed->seq));
	}
	if (conn->side == SIDE_UPSTREAM)
		dials_remove(timeline, conn);
	else if (conn->side == SIDE_INNER)
		pair(exchange);
	else if (!conn->is_written_off)
		ending_await(exchange);
	conn->is_written_off = false;
	return exchange;
}

static void request_header(void *handle, const char *name, size_t name_length, const char *value,
			   size_t value_length)
{
	struct exchange *exchange = handle;

	if (!exchange_is_at_app(exchange))
		fingerprint_header(&exchange->print, name, name_length, value, value_length);
	if (exchange->reading)
		provider_header(exchange->reading, name, name_length, value, value_length);
}

static void keep_path(struct exchange *exchange, const char *path, size_t length)
{
	exchange->path_length = length < RECORD_PATH_SIZE ? length : RECORD_PATH_SIZE;
	exchange->path = length <= sizeof(exchange->short_path)
				 ? exchange->short_path
				 : timeline_alloc(exchange->path_length);
	if (length)
		memcpy(exchange->path, path, exchange->path_length);
}

static void request_head(void *handle, const struct protocol_head *head)
{
	struct exchange *exchange = handle;

	if (exchange->has_head)
		return;
	exchange->has_head = true;
	exchange->protocol = head->protocol;
	exchange->expects_continue = head->expects_continue;
	exchange->thread = exchange->timeline->feed.stamp.thread;
	fingerprint_head(&exchange->print, head, exchange->timeline->options.run_id);
	if (!exchange_is_try(exchange))
		keep_path(exchange, head->path, head->path_length);
	if (exchange->conn->side == SIDE_EDGE)
		identity_head(exchange);
	if (exchange->is_lost || exchange->result)
		return;
	if (exchange_is_at_app(exchange))
		threads_add(exchange);
	else
		match_add(exchange);
}

/* A body that a proxy sent from a file can be hashed only where it is read. */
static bool needs_hash(const struct exchange *exchange)
{
	return !exchange_is_at_app(exchange) ||
	       (exchange->caller && !fingerprint_is_hashed(&exchange->caller->print));
}

static void request_body(void *handle, const uint8_t *data, size_t length)
{
	struct exchange *exchange = handle;

	fingerprint_body(&exchange->print, needs_hash(exchange) ? data : NULL, length);
	if (exchange->reading && !exchange->facts)
		provider_body(exchange->reading, data, length);
}

static void end_request(struct exchange *exchange, uint64_t last_offset)
{
	struct exchange *try = exchange->caller;
	const struct feed *feed = &exchange->timeline->feed;
	uint64_t arrived_mono_ns = arrivals_through_byte(
		&exchange->conn->arrivals, seq_of(feed, last_offset - 1, feed->last_seq));

	exchange->last_byte_mono_ns = arrived_mono_ns && arrived_mono_ns < feed->stamp.mono_ns
					      ? arrived_mono_ns
					      : feed->stamp.mono_ns;
	if (!exchange->has_head)
		return;
	fingerprint_end(&exchange->print);
	if (exchange->conn->side == SIDE_EDGE) {
		identity_end(exchange);
	} else if (exchange_is_try(exchange)) {
		if (fingerprint_is_hashed(&exchange->print))
			match_try(exchange);
	} else if (try && !fingerprint_is_hashed(&try->print)) {
		try->print.body = exchange->print.body;
		match_try(try);
	}
}

static void request_end(void *handle, uint64_t last_offset)
{
	struct exchange *exchange = handle;

	exchange->conn->owes_body = false;
	end_request(exchange, last_offset);
	if (exchange->is_answered_early) {
		ending_read_on(exchange);
		exchange_release(exchange, HELD_BY_PARSER);
	}
}

static void note_answer(struct exchange *exchange)
{
	const struct feed *feed = &exchange->timeline->feed;

	if (!feed->stamp.mono_ns || feed->is_request)
		return;
	exchange->answered = feed->stamp;
	if (exchange_is_try(exchange)) {
		uint64_t arrived_mono_ns =
			arrivals_through_byte(&exchange->conn->arrivals, feed->last_seq);

		if (arrived_mono_ns > exchange->began.mono_ns)
			exchange->answered.mono_ns = arrived_mono_ns;
	}
}

static void response_head(void *handle, int status, bool compressed)
{
	struct exchange *exchange = handle;

	if (status == 100 && !exchange->continued_mono_ns && !exchange->last_byte_mono_ns)
		exchange->continued_mono_ns = exchange->timeline->feed.stamp.mono_ns;
	if (status >= 100 && status < 200 && status != 101)
		return;
	exchange->status = status ? status : STATUS_UNKNOWN;
	exchange->is_compressed = compressed;
	note_answer(exchange);
}

static void response_body(void *handle, const uint8_t *data, size_t length)
{
	struct exchange *exchange = handle;

	exchange->answer_length += length;
	note_answer(exchange);
	if (exchange->reading)
		provider_response_body(exchange->reading, data, length);
}

static void response_end(void *handle)
{
	note_answer(handle);
	ending_answered(handle);
	exchange_release(handle, HELD_BY_PARSER);
}

static void response_early(void *handle)
{
	struct exchange *exchange = handle;

	exchange->is_answered_early = true;
	note_answer(exchange);
	ending_answered(exchange);
}

static void aborted(void *handle, enum protocol_abort why)
{
	struct exchange *exchange = handle;

	/* The callback keeps its record, less what lies behind this point. */
	if (why == PROTOCOL_FRAMING_LOST && exchange->caller && !exchange->result)
		notes_lost(exchange->timeline, 1);
	if (exchange->is_answered_early)
		ending_read_on(handle);
	else if (why == PROTOCOL_FRAMING_LOST)
		ending_lost(handle);
	else
		ending_reset(handle, why == PROTOCOL_RESET_BY_CLIENT);
	exchange_release(handle, HELD_BY_PARSER);
}

const struct protocol_sink exchange_sink = {
	request_begin, request_header, request_head, request_body, request_end,
	response_head, response_body,  response_end, aborted,	   response_early,
};
