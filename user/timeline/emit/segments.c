#include "timeline/emit/segments.h"

#include "timeline/model/chain.h"

#define FULL_WINDOW_BYTES 16384 /* with this much unread, the sender may be waiting for room */
#define TLS_SLACK_BYTES 64	/* by which a place in the ciphertext may be out */

/* Walks forward in time, giving each stretch to one segment, until it meets the limit. */
struct walk {
	const struct draft *draft;
	struct course *course;
	uint64_t at_mono_ns, limit_mono_ns;
	bool is_stopped;
	enum segment outside; /* sender, then upload, then download */
	struct spans gaps;
};

static void add_us(int64_t *total_us, int64_t us)
{
	*total_us = (*total_us == NUMBER_NULL ? 0 : *total_us) + us;
}

/* Of a stretch of the request's way in, the time in which some of its bytes were missing. */
static uint64_t missing_ns(const struct walk *walk, uint64_t to_mono_ns)
{
	const struct request *request = &walk->draft->edge->request;

	return spans_within(&walk->gaps, walk->at_mono_ns,
			    earlier(to_mono_ns, or_never(request->last_byte_mono_ns)));
}

/* Of a stretch of its way on or back, the time in which its answer waited for the sender. */
static uint64_t untaken_ns(const struct walk *walk, enum segment segment, uint64_t to_mono_ns)
{
	const struct exchange *edge = walk->draft->edge;
	/* In HTTP/2, another stream's answer can hold this one up before it has begun. */
	uint64_t from_mono_ns = segment == SEGMENT_REPLY ? 0 : or_never(edge->answer.began_mono_ns);

	return spans_within(&edge->conn->wire->full, later(from_mono_ns, walk->at_mono_ns),
			    to_mono_ns);
}

/* If the network or the sender holds the callback up at a stretch's end, that is its stage. */
static void note_stage(struct walk *walk, enum segment segment, uint64_t to_mono_ns)
{
	const struct wire *wire = walk->draft->edge->conn->wire;
	bool is_way_in = walk->outside != SEGMENT_DOWNLOAD;
	uint64_t outside_mono_ns = is_way_in ? walk->gaps.open_mono_ns : 0;

	if (wire && !is_way_in && untaken_ns(walk, segment, to_mono_ns))
		outside_mono_ns = wire->full.open_mono_ns;
	walk->course->stage = outside_mono_ns ? walk->outside : segment;
	walk->course->stage_mono_ns = earlier(later(outside_mono_ns, walk->at_mono_ns), to_mono_ns);
}

/*
 * A boundary of 0 was not observed, and its stretch falls to the next segment. The part of a
 * stretch that the network or the sender is known to have caused goes to `walk->outside` instead,
 * and is returned.
 */
static int64_t run(struct walk *walk, enum segment segment, uint64_t to_mono_ns)
{
	struct callback *callback = walk->draft->callback;
	bool is_way_in = walk->outside != SEGMENT_DOWNLOAD;
	int64_t outside_us = 0;

	if (walk->is_stopped || !to_mono_ns)
		return 0;
	walk->is_stopped = to_mono_ns > walk->limit_mono_ns;
	to_mono_ns = later(earlier(to_mono_ns, walk->limit_mono_ns), walk->at_mono_ns);
	if (walk->draft->edge->conn->wire)
		outside_us = draft_between_us(
			walk->draft, walk->at_mono_ns,
			walk->at_mono_ns + (is_way_in ? missing_ns(walk, to_mono_ns)
						      : untaken_ns(walk, segment, to_mono_ns)));
	if (outside_us)
		add_us(&callback->segment_us[walk->outside], outside_us);
	if (outside_us && is_way_in)
		add_us(&callback->gap_us, outside_us);
	add_us(&callback->segment_us[segment],
	       draft_between_us(walk->draft, walk->at_mono_ns, to_mono_ns) - outside_us);
	stay_add(&walk->course->stay, segment, walk->at_mono_ns, to_mono_ns);
	note_stage(walk, segment, to_mono_ns);
	walk->at_mono_ns = to_mono_ns;
	return outside_us;
}

/* A wait for a proxy, or for an app's worker. The longest for a worker is kept for `held_by`. */
static void run_queue(struct walk *walk, const struct conn *conn, enum segment segment,
		      uint64_t to_mono_ns)
{
	struct queue_wait *longest = &walk->course->queued;
	uint64_t from_mono_ns = walk->at_mono_ns;
	uint64_t outside_ns = 1000 * run(walk, segment, to_mono_ns);

	if ((segment == SEGMENT_APP_BACKLOG || segment == SEGMENT_APP_WAIT) &&
	    outside_ns <= (walk->at_mono_ns - from_mono_ns) / 2 &&
	    walk->at_mono_ns - from_mono_ns > longest->to_mono_ns - longest->from_mono_ns)
		*longest = (struct queue_wait){
			.conn = conn, .from_mono_ns = from_mono_ns, .to_mono_ns = walk->at_mono_ns};
}

static uint64_t answered_or_never(const struct exchange *exchange)
{
	return exchange->result == HOP_ANSWERED ? exchange->answer.latest.mono_ns : NEVER;
}

static bool is_silence(uint64_t from_mono_ns, uint64_t to_mono_ns)
{
	return from_mono_ns && to_mono_ns > from_mono_ns + SILENCE_NS;
}

/* A gap that is still open lies past the end of a request that has come whole. */
static struct spans gaps_of(const struct exchange *edge)
{
	struct spans gaps = edge->conn->wire ? edge->conn->wire->gaps : (struct spans){0};

	if (edge->request.last_byte_mono_ns)
		spans_close(&gaps, 0);
	return gaps;
}

/* If a message's first packet was lost, the sender is known to have begun when a later one came. */
static uint64_t first_sign(const struct exchange *edge, uint64_t first_byte_mono_ns)
{
	if (!edge->conn->wire || !first_byte_mono_ns)
		return first_byte_mono_ns;
	struct spans gaps = gaps_of(edge);

	return spans_start_of(&gaps, first_byte_mono_ns);
}

/*
 * When a ping came that held the request back at its proxy, or 0. A ping from the background may
 * come just before a request too, so it counts only if its wait was longer than the gap after it.
 */
static uint64_t holding_ping(const struct request *request)
{
	const struct ping *ping = &request->ping;
	uint64_t waited_ns = ping->answered_mono_ns - ping->sent_mono_ns;

	return request->first_byte_mono_ns &&
			       request->first_byte_mono_ns < ping->answered_mono_ns + waited_ns
		       ? ping->sent_mono_ns
		       : 0;
}

uint64_t segments_arrival(const struct exchange *edge, uint64_t *idle_ns)
{
	const struct request *request = &edge->request;
	const struct conn *conn = edge->conn;
	bool is_tls = exchange_is_over_tls(edge);
	uint64_t sign_mono_ns =
		holding_ping(request) ?: first_sign(edge, request->first_byte_mono_ns);
	uint64_t hello_mono_ns = first_sign(edge, conn->hello_mono_ns);
	uint64_t first_mono_ns = sign_mono_ns ? sign_mono_ns : request->began.mono_ns;
	uint64_t ready_mono_ns = is_tls ? conn->tls_mono_ns : conn->established_mono_ns;

	*idle_ns = 0;
	if (!edge->is_first || conn->stream.is_midway)
		return first_mono_ns;
	if (is_silence(ready_mono_ns, sign_mono_ns)) {
		*idle_ns = first_mono_ns - ready_mono_ns;
		return first_mono_ns;
	}
	if (is_tls && is_silence(conn->established_mono_ns, hello_mono_ns)) {
		*idle_ns = hello_mono_ns - conn->established_mono_ns;
		return hello_mono_ns;
	}
	first_mono_ns = earlier(or_never(first_mono_ns), or_never(hello_mono_ns));
	first_mono_ns = earlier(first_mono_ns, or_never(conn->established_mono_ns));
	first_mono_ns = earlier(first_mono_ns, or_never(conn->accepted_mono_ns));
	return earlier(first_mono_ns, or_never(conn->syn_mono_ns));
}

/* A connection's first request has these too. One that ended before the arrival stays null. */
static void walk_opening(struct walk *walk, const struct exchange *edge, enum segment backlog,
			 enum segment wait)
{
	const struct conn *conn = edge->conn;
	uint64_t arrived_mono_ns = walk->at_mono_ns;
	/* A handshake that has not ended lasts until the bytes that lie unread, if there are any.
	 */
	uint64_t tls_mono_ns = conn->tls_mono_ns || !edge->awaits_plaintext
				       ? conn->tls_mono_ns
				       : or_never(edge->request.first_byte_mono_ns);

	if (conn->syn_mono_ns == arrived_mono_ns)
		run(walk, SEGMENT_TCP, conn->established_mono_ns);
	if (!conn->process)
		run_queue(walk, conn, backlog, NEVER);
	else if (conn->accepted_mono_ns > arrived_mono_ns)
		run_queue(walk, conn, backlog, conn->accepted_mono_ns);
	if (exchange_is_over_tls(edge) && tls_mono_ns > arrived_mono_ns) {
		/* The unread stretches lie inside the handshake; only their sum is known. */
		uint64_t length_ns = tls_mono_ns - earlier(walk->at_mono_ns, tls_mono_ns);

		run_queue(walk, conn, wait,
			  walk->at_mono_ns + earlier(conn->tls_unread_ns, length_ns));
		run(walk, SEGMENT_TLS, tls_mono_ns);
	}
}

/* For a request that was not read to its end: when the sender had sent all that it could. */
static uint64_t unread_upload_end(const struct exchange *edge)
{
	const struct request *request = &edge->request;
	const struct stream *stream = &edge->conn->stream;
	int64_t unread = arrivals_from(&stream->arrivals, stream->plain_seq);
	int64_t owed = request->print.declared_length - (int64_t)request->print.body.length;
	const int64_t slack = stream->is_decrypted ? TLS_SLACK_BYTES : 0;

	if (request->expects_continue && !request->continued_mono_ns)
		return request->began.mono_ns;
	if (request->has_head && unread && !conn_has_gap(edge->conn) &&
	    (unread >= FULL_WINDOW_BYTES || (owed > 0 ? unread + slack >= owed : unread > slack)))
		return stream->arrivals.latest_mono_ns;
	return NEVER;
}

/* Time in which the app had not asked for the rest of the body is left to its handler. */
static uint64_t upload_end(const struct exchange *edge)
{
	uint64_t mono_ns = edge->request.last_byte_mono_ns ?: edge->edge->unasked_mono_ns;

	if (!mono_ns)
		mono_ns = unread_upload_end(edge);
	return mono_ns == NEVER ? NEVER : mono_ns - earlier(edge->edge->unasked_ns, mono_ns - 1);
}

static void walk_edge(struct walk *walk, const struct exchange *edge)
{
	const struct request *request = &edge->request;
	bool is_proxy = edge->role == EXCHANGE_AT_PROXY;
	enum segment wait = is_proxy ? SEGMENT_EDGE_WAIT : SEGMENT_APP_WAIT;
	uint64_t arrived_mono_ns = walk->at_mono_ns;

	if (edge->is_first && !edge->conn->stream.is_midway)
		walk_opening(walk, edge, is_proxy ? SEGMENT_EDGE_BACKLOG : SEGMENT_APP_BACKLOG,
			     wait);
	if (request->ping.answered_mono_ns > arrived_mono_ns)
		run_queue(walk, edge->conn, wait, request->ping.answered_mono_ns);
	if (request->first_byte_mono_ns > arrived_mono_ns)
		run(walk, SEGMENT_SENDER, request->first_byte_mono_ns);
	walk->outside = SEGMENT_UPLOAD;
	if (request->first_byte_mono_ns || walk->at_mono_ns < request->began.mono_ns)
		run_queue(walk, edge->conn, wait, or_never(request->began.mono_ns));
	if (request->expects_continue && request->continued_mono_ns)
		run(walk, is_proxy ? SEGMENT_PROXY : SEGMENT_DISPATCH,
		    earlier(request->continued_mono_ns, or_never(request->last_byte_mono_ns)));
	run(walk, SEGMENT_UPLOAD, upload_end(edge));
	walk->outside = SEGMENT_DOWNLOAD;
}

static void walk_app(struct walk *walk, const struct app_request *app)
{
	const struct exchange *exchange = &app->exchange;
	struct course *course = walk->course;
	/* The end of a large write is reported late, but a proxy that has it all proves it. */
	bool is_answered = exchange->result == HOP_ANSWERED ||
			   (exchange->answer.status && exchange->caller &&
			    exchange->caller->exchange.result == HOP_ANSWERED);

	course->app = app;
	if (!walk->is_stopped && (exchange->request.has_head || exchange->is_opaque))
		course->queued.app = app;
	course->limit_mono_ns = walk->limit_mono_ns;
	if (app->entry.mono_ns)
		run(walk, SEGMENT_DISPATCH, app->entry.mono_ns);
	else if (walk->draft->model->options.has_entry_probe && !exchange->answer.status &&
		 !exchange->result)
		run(walk, SEGMENT_DISPATCH, NEVER);
	if (walk->is_stopped)
		return;
	course->handler.from_mono_ns = walk->at_mono_ns;
	course->handler.download_us =
		run(walk, SEGMENT_HANDLER, is_answered ? exchange->answer.latest.mono_ns : NEVER);
	course->handler.to_mono_ns = walk->at_mono_ns;
	course->handler.is_cut = walk->is_stopped;
}

/* A server that ends TLS has to accept and read a connection before the handshake can go on. */
static void walk_hello(struct walk *walk, const struct conn *conn)
{
	const struct conn *inner = chain_peer(walk->draft->model, conn);

	if (!inner || !conn->hello_mono_ns)
		return;
	bool is_proxy = inner->process && inner->process->is_proxy;
	uint64_t read_mono_ns = inner->stream.first_read.mono_ns;

	/* A handshake that went on without a read was read in a way that is not seen. */
	if ((conn->tls_mono_ns || conn->stream.is_decrypted) && !read_mono_ns)
		return;
	run(walk, SEGMENT_CONNECT, conn->established_mono_ns);
	run_queue(walk, inner, is_proxy ? SEGMENT_EDGE_BACKLOG : SEGMENT_APP_BACKLOG,
		  inner->process ? inner->accepted_mono_ns : NEVER);
	run_queue(walk, inner, is_proxy ? SEGMENT_EDGE_WAIT : SEGMENT_APP_WAIT,
		  or_never(read_mono_ns));
}

/* A ping that is older than the request was not sent for it. */
static bool was_pinged(const struct upstream_try *upstream)
{
	return upstream->exchange.request.ping.sent_mono_ns >
	       upstream->source->exchange.request.began.mono_ns;
}

static uint64_t start_of(const struct upstream_try *upstream)
{
	return earlier(chain_try_start(upstream),
		       was_pinged(upstream) ? upstream->exchange.request.ping.sent_mono_ns : NEVER);
}

static void walk_ping(struct walk *walk, const struct exchange *sent)
{
	const struct conn *inner = chain_peer(walk->draft->model, sent->conn);
	bool is_followed = inner && inner->process && !inner->process->is_proxy;

	run(walk, SEGMENT_PROXY, sent->request.ping.sent_mono_ns);
	if (!is_followed) {
		run(walk, SEGMENT_REMOTE, sent->request.ping.answered_mono_ns);
		return;
	}
	if (sent->is_first)
		run_queue(walk, inner, SEGMENT_APP_BACKLOG, inner->accepted_mono_ns);
	run_queue(walk, inner, SEGMENT_APP_WAIT, sent->request.ping.answered_mono_ns);
}

/* From the start of a try to its first write. Returns false if it never got that far. */
static bool walk_connect(struct walk *walk, const struct upstream_try *upstream)
{
	const struct exchange *sent = &upstream->exchange;
	const struct conn *conn = sent->conn;

	if (sent->is_first && conn->dialed_mono_ns)
		walk_hello(walk, conn);
	if (!sent->request.began.mono_ns) {
		run(walk, SEGMENT_CONNECT, NEVER);
		return false;
	}
	if (sent->is_first && conn->dialed_mono_ns)
		run(walk, SEGMENT_CONNECT,
		    conn->tls_mono_ns ? conn->tls_mono_ns : conn->established_mono_ns);
	if (was_pinged(upstream))
		walk_ping(walk, sent);
	run(walk, SEGMENT_PROXY, sent->request.began.mono_ns);
	return true;
}

/* From a try's first write to the read of it. Returns the callee, if that can be followed. */
static const struct exchange *walk_hop(struct walk *walk, const struct upstream_try *upstream)
{
	const struct exchange *sent = &upstream->exchange, *callee = chain_whole_callee(upstream);
	const struct conn *inner =
		callee ? callee->conn : chain_peer(walk->draft->model, sent->conn);

	if (!callee && !chain_awaits_callee(upstream)) {
		run(walk, SEGMENT_REMOTE, answered_or_never(sent));
		return NULL;
	}
	const struct process *server = inner ? inner->process : NULL;
	const struct conn *queue = inner ? inner : sent->conn;
	bool is_proxy = callee ? exchange_at_proxy(callee) != NULL : server && server->is_proxy;

	walk->draft->callback->link = LINK_EXACT;
	if (sent->is_first && !sent->conn->is_old)
		run_queue(walk, queue, is_proxy ? SEGMENT_EDGE_BACKLOG : SEGMENT_APP_BACKLOG,
			  server ? inner->accepted_mono_ns : NEVER);
	run_queue(walk, queue, is_proxy ? SEGMENT_EDGE_WAIT : SEGMENT_APP_WAIT,
		  callee ? callee->request.began.mono_ns : NEVER);
	return callee;
}

/* Returns the exchange that received the proxy's last try, or NULL where the chain ends. */
static const struct exchange *walk_proxy(struct walk *walk, const struct proxy_request *request)
{
	const struct upstream_try *last = chain_last_try(request);

	walk->draft->callback->link = request->is_ambiguous ? LINK_AMBIGUOUS : LINK_NONE;
	if (!last || !chain_is_certain(request)) {
		run(walk, chain_is_certain(request) ? SEGMENT_PROXY : SEGMENT_REMOTE,
		    answered_or_never(&request->exchange));
		return NULL;
	}
	const struct exchange *sent = &last->exchange;

	run(walk, SEGMENT_PROXY, start_of(request->tries));
	if (last != request->tries)
		run(walk, SEGMENT_FAILOVER, start_of(last));
	/* Once the proxy has given up on the app, the callback no longer waits for it. */
	if (sent->result && sent->result != HOP_ANSWERED && !walk->is_stopped)
		walk->limit_mono_ns = earlier(walk->limit_mono_ns, sent->ended_mono_ns);
	return walk_connect(walk, last) ? walk_hop(walk, last) : NULL;
}

/* What is left is the way back: of the app's answer, or of the proxy's own after a failure. */
static void walk_back(struct walk *walk, const struct proxy_request *first, uint64_t end_mono_ns)
{
	walk->is_stopped = walk->is_stopped && walk->at_mono_ns == end_mono_ns;
	walk->limit_mono_ns = end_mono_ns;
	if (walk->at_mono_ns < end_mono_ns || (first && first->tries && chain_is_certain(first)))
		run(walk, first ? SEGMENT_REPLY : SEGMENT_HANDLER, end_mono_ns);
	/* After a try that failed, a proxy that has not begun to answer may yet make another. */
	if (walk->course->stage == SEGMENT_REPLY && first && first->tries &&
	    !first->exchange.answer.status && !chain_next(&first->exchange)->answer.status)
		walk->course->stage = SEGMENT_PROXY;
}

void segments_measure(const struct draft *draft, struct course *course)
{
	const struct exchange *at = draft->edge;
	struct callback *callback = draft->callback;
	uint64_t idle_ns, arrived_mono_ns = segments_arrival(at, &idle_ns);
	uint64_t end_mono_ns =
		draft->end_mono_ns < arrived_mono_ns ? arrived_mono_ns : draft->end_mono_ns;
	struct walk walk = {draft, course,	   arrived_mono_ns, end_mono_ns,
			    false, SEGMENT_SENDER, gaps_of(at)};

	*course = (struct course){.limit_mono_ns = end_mono_ns};
	callback->link = LINK_NONE;
	callback->total_us = draft_between_us(draft, arrived_mono_ns, end_mono_ns);
	if (idle_ns)
		callback->idle_us = (int64_t)(idle_ns / 1000);
	walk_edge(&walk, at);
	while (exchange_at_proxy(at))
		at = walk_proxy(&walk, exchange_at_proxy(at));
	if (exchange_at_app(at))
		walk_app(&walk, exchange_at_app(at));
	walk_back(&walk, exchange_at_proxy(draft->edge), end_mono_ns);
}
