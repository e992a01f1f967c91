#include "timeline/segments.h"

#include "timeline/conn.h"
#include "timeline/exchange.h"

#define FULL_WINDOW_BYTES 16384 /* with this much unread, the sender may be waiting for room */
#define SPLIT_ERROR_US 2000

/* Walks forward in time, giving each stretch to one segment, until it meets the limit. */
struct walk {
	struct callback *callback;
	struct course *course;
	int64_t wall_offset_ns;
	uint64_t at_mono_ns, limit_mono_ns;
	bool is_stopped;
};

/* By the times that the record shows, so that rounding cannot break the sum. */
static int64_t between_us(const struct walk *walk, uint64_t from_mono_ns, uint64_t to_mono_ns)
{
	return wall_us(to_mono_ns, walk->wall_offset_ns) -
	       wall_us(from_mono_ns, walk->wall_offset_ns);
}

static void add(struct walk *walk, enum segment segment, int64_t duration_us)
{
	int64_t *total_us = &walk->callback->segment_us[segment];

	*total_us = (*total_us == NUMBER_NULL ? 0 : *total_us) + duration_us;
}

/* A boundary of 0 was not observed, and its stretch falls to the next segment. */
static void run(struct walk *walk, enum segment segment, uint64_t to_mono_ns)
{
	if (walk->is_stopped || !to_mono_ns)
		return;
	walk->is_stopped = to_mono_ns > walk->limit_mono_ns;
	to_mono_ns = earlier(to_mono_ns, walk->limit_mono_ns);
	if (to_mono_ns < walk->at_mono_ns)
		to_mono_ns = walk->at_mono_ns;
	add(walk, segment, between_us(walk, walk->at_mono_ns, to_mono_ns));
	walk->at_mono_ns = to_mono_ns;
}

/* A wait for an app's worker, or for a proxy. */
static void run_queue(struct walk *walk, const struct conn *conn, enum segment segment,
		      uint64_t to_mono_ns)
{
	struct course *course = walk->course;
	uint64_t from_mono_ns = walk->at_mono_ns;

	run(walk, segment, to_mono_ns);
	if ((segment == SEGMENT_APP_BACKLOG || segment == SEGMENT_APP_WAIT) &&
	    walk->at_mono_ns - from_mono_ns >
		    course->queued_to_mono_ns - course->queued_from_mono_ns) {
		course->queued_on = conn;
		course->queued_from_mono_ns = from_mono_ns;
		course->queued_to_mono_ns = walk->at_mono_ns;
	}
}

static bool is_silence(uint64_t from_mono_ns, uint64_t to_mono_ns)
{
	return from_mono_ns && to_mono_ns > from_mono_ns + SILENCE_NS;
}

uint64_t segments_arrival(const struct exchange *edge, uint64_t *idle_ns)
{
	const struct conn *conn = edge->conn;
	uint64_t first_mono_ns =
		edge->first_byte_mono_ns ? edge->first_byte_mono_ns : edge->began.mono_ns;
	uint64_t ready_mono_ns = conn->is_decrypted ? conn->tls_mono_ns : conn->established_mono_ns;

	*idle_ns = 0;
	if (!edge->is_first || conn->is_midway)
		return first_mono_ns;
	if (is_silence(ready_mono_ns, edge->first_byte_mono_ns)) {
		*idle_ns = first_mono_ns - ready_mono_ns;
		return first_mono_ns;
	}
	if (conn->is_decrypted && is_silence(conn->established_mono_ns, conn->hello_mono_ns)) {
		*idle_ns = conn->hello_mono_ns - conn->established_mono_ns;
		return conn->hello_mono_ns;
	}
	first_mono_ns = earlier(first_mono_ns, or_never(conn->hello_mono_ns));
	first_mono_ns = earlier(first_mono_ns, or_never(conn->established_mono_ns));
	first_mono_ns = earlier(first_mono_ns, or_never(conn->accepted_mono_ns));
	return earlier(first_mono_ns, or_never(conn->syn_mono_ns));
}

/* What a connection's first request goes through. A stage that ended before its arrival is null. */
static void walk_opening(struct walk *walk, const struct exchange *edge, enum segment backlog,
			 enum segment wait)
{
	const struct conn *conn = edge->conn;
	uint64_t arrived_mono_ns = walk->at_mono_ns;

	if (conn->syn_mono_ns == arrived_mono_ns)
		run(walk, SEGMENT_TCP, conn->established_mono_ns);
	if (!conn->process)
		run_queue(walk, conn, backlog, NEVER);
	else if (conn->accepted_mono_ns > arrived_mono_ns)
		run_queue(walk, conn, backlog, conn->accepted_mono_ns);
	if (conn->is_decrypted && conn->tls_mono_ns > arrived_mono_ns) {
		/* The unread stretches lie inside the handshake; only their sum is known. */
		uint64_t length_ns =
			conn->tls_mono_ns - earlier(walk->at_mono_ns, conn->tls_mono_ns);

		run_queue(walk, conn, wait,
			  walk->at_mono_ns + earlier(conn->tls_unread_ns, length_ns));
		run(walk, SEGMENT_TLS, conn->tls_mono_ns);
	}
	if (edge->first_byte_mono_ns > arrived_mono_ns)
		run(walk, SEGMENT_SENDER, edge->first_byte_mono_ns);
}

/* For a request that was not read to its end: when the sender had done what it could. */
static uint64_t unread_upload_end(const struct exchange *edge)
{
	const struct conn *conn = edge->conn;
	const struct fingerprint *print = &edge->print;
	int64_t unread = arrivals_from(&conn->arrivals, conn->plain_seq);
	int64_t owed = print->declared_length - (int64_t)print->body.length;
	const int64_t slack = conn->is_decrypted ? 64 : 0;

	if (edge->expects_continue && !edge->continued_mono_ns)
		return edge->began.mono_ns;
	if (edge->has_head && unread &&
	    (unread >= FULL_WINDOW_BYTES || (owed > 0 ? unread + slack >= owed : unread > slack)))
		return conn->arrivals.latest_mono_ns;
	return NEVER;
}

static void walk_edge(struct walk *walk, const struct exchange *edge)
{
	bool is_proxy = edge->process->is_proxy;
	enum segment wait = is_proxy ? SEGMENT_EDGE_WAIT : SEGMENT_APP_WAIT;

	if (edge->is_first && !edge->conn->is_midway)
		walk_opening(walk, edge, is_proxy ? SEGMENT_EDGE_BACKLOG : SEGMENT_APP_BACKLOG,
			     wait);
	if (edge->first_byte_mono_ns || walk->at_mono_ns < edge->began.mono_ns)
		run_queue(walk, edge->conn, wait, or_never(edge->began.mono_ns));
	if (edge->expects_continue)
		run(walk, is_proxy ? SEGMENT_PROXY : SEGMENT_DISPATCH,
		    edge->continued_mono_ns
			    ? earlier(edge->continued_mono_ns, or_never(edge->last_byte_mono_ns))
			    : 0);
	run(walk, SEGMENT_UPLOAD,
	    edge->last_byte_mono_ns ? edge->last_byte_mono_ns : unread_upload_end(edge));
}

/* The thread's totals at the segment's end: its last write, or a sleep that the end fell in. */
static bool times_at_end(struct walk *walk, const struct exchange *app, struct stamp *end)
{
	const struct waits *waits = app->waits;
	const struct wait_event *sleep = waits ? &waits->latest : NULL;

	if (waits && waits->longest.head.mono_ns)
		walk->course->downstream = &waits->longest;
	*end = app->answered;
	if (!walk->is_stopped)
		return app->result == HOP_ANSWERED;
	if (!sleep || sleep->head.mono_ns > walk->at_mono_ns ||
	    waits->woke_mono_ns < walk->at_mono_ns)
		return false;
	uint32_t slept_us = (walk->at_mono_ns - sleep->head.mono_ns) / 1000;
	uint32_t waited_us = sleep->times.downstream_us -
			     (app->entry.mono_ns ? app->entry : app->began).times.downstream_us;

	*end = (struct stamp){walk->at_mono_ns, sleep->thread, sleep->times};
	if (sleep->wait != WAIT_ON_SOCKET) {
		end->times.blocked_us += slept_us;
		return true;
	}
	end->times.downstream_us += slept_us;
	if (!walk->course->downstream || slept_us > waited_us)
		walk->course->downstream = sleep;
	return true;
}

/* The scheduler's totals cover the thread's time off the CPU. The rest was on it. */
static void split_handler(struct walk *walk, const struct exchange *app, uint64_t from_mono_ns)
{
	const struct stamp *from = app->entry.mono_ns ? &app->entry : &app->began;
	int64_t parts_us[HANDLER_PART_COUNT], *most = &parts_us[HANDLER_RUNQUEUE];
	struct stamp end, *to = &end;

	if (app->is_shared || app->process->is_go || !times_at_end(walk, app, to) ||
	    from->thread != to->thread || app->thread != to->thread)
		return;
	parts_us[HANDLER_RUNQUEUE] = (uint32_t)(to->times.runqueue_us - from->times.runqueue_us);
	parts_us[HANDLER_DOWNSTREAM] =
		(uint32_t)(to->times.downstream_us - from->times.downstream_us);
	parts_us[HANDLER_BLOCKED] = (uint32_t)(to->times.blocked_us - from->times.blocked_us);

	/* Until the segment began, the thread was waiting for the rest of the upload. */
	parts_us[HANDLER_BLOCKED] -=
		between_us(walk, earlier(from->mono_ns, from_mono_ns), from_mono_ns);
	if (parts_us[HANDLER_BLOCKED] < -SPLIT_ERROR_US)
		return;
	if (parts_us[HANDLER_BLOCKED] < 0)
		parts_us[HANDLER_BLOCKED] = 0;

	parts_us[HANDLER_CPU] = walk->callback->segment_us[SEGMENT_HANDLER];
	for (int part = HANDLER_RUNQUEUE; part < HANDLER_PART_COUNT; part++) {
		parts_us[HANDLER_CPU] -= parts_us[part];
		if (parts_us[part] > *most)
			most = &parts_us[part];
	}
	if (parts_us[HANDLER_CPU] < -SPLIT_ERROR_US || *most + parts_us[HANDLER_CPU] < 0)
		return;
	if (parts_us[HANDLER_CPU] < 0) {
		*most += parts_us[HANDLER_CPU];
		parts_us[HANDLER_CPU] = 0;
	}
	memcpy(walk->callback->handler_us, parts_us, sizeof(parts_us));
}

static void walk_app(struct walk *walk, const struct exchange *app)
{
	/* The end of a large write is reported late. That the proxy has it all shows it was made.
	 */
	bool is_answered = app->result == HOP_ANSWERED ||
			   (app->status && app->caller && app->caller->result == HOP_ANSWERED);

	walk->course->app = app;
	walk->course->limit_mono_ns = walk->limit_mono_ns;
	if (app->entry.mono_ns)
		run(walk, SEGMENT_DISPATCH, app->entry.mono_ns);
	else if (app->timeline->options.has_entry_probe && !app->status && !app->result)
		run(walk, SEGMENT_DISPATCH, NEVER);
	if (walk->is_stopped)
		return;
	uint64_t from_mono_ns = walk->at_mono_ns;

	run(walk, SEGMENT_HANDLER, is_answered ? app->answered.mono_ns : NEVER);
	split_handler(walk, app, from_mono_ns);
}

/* From the start of a try to its first write. Returns false if it never got that far. */
static bool walk_connect(struct walk *walk, const struct exchange *try)
{
	const struct conn *conn = try->conn;

	if (!try->began.mono_ns) {
		run(walk, SEGMENT_CONNECT, NEVER);
		return false;
	}
	if (try->is_first && conn->dialed_mono_ns)
		run(walk, SEGMENT_CONNECT,
		    conn->tls_mono_ns ? conn->tls_mono_ns : conn->established_mono_ns);
	run(walk, SEGMENT_PROXY, try->began.mono_ns);
	return true;
}

/* From a try's first write to the read of it. Returns the exchange there, if it can be followed. */
static const struct exchange *walk_hop(struct walk *walk, const struct exchange *try)
{
	const struct exchange *inner = try->callee && !try->callee->is_lost ? try->callee : NULL;
	const struct conn *conn = inner ? inner->conn : conn_peer(try->timeline, try->conn);

	if (!inner && !exchange_awaits_callee(try)) {
		walk->course->link = LINK_NONE;
		run(walk, SEGMENT_REMOTE,
		    try->result == HOP_ANSWERED ? try->answered.mono_ns : NEVER);
		return NULL;
	}
	bool is_proxy = conn && conn->process && conn->process->is_proxy;
	uint64_t accepted_mono_ns = conn ? conn->accepted_mono_ns : 0;

	walk->course->link = LINK_EXACT;
	if (try->is_first && !try->conn->is_old)
		run_queue(walk, conn ? conn : try->conn,
			  is_proxy ? SEGMENT_EDGE_BACKLOG : SEGMENT_APP_BACKLOG,
			  conn && conn->process ? accepted_mono_ns : NEVER);
	run_queue(walk, conn ? conn : try->conn, is_proxy ? SEGMENT_EDGE_WAIT : SEGMENT_APP_WAIT,
		  inner ? inner->began.mono_ns : NEVER);
	return inner;
}

/* Returns the exchange that received the proxy's last try, or NULL where the trail ends. */
static const struct exchange *walk_proxy(struct walk *walk, const struct exchange *request)
{
	const struct exchange *try = exchange_last_try(request);
	uint64_t answered_mono_ns =
		request->result == HOP_ANSWERED ? request->answered.mono_ns : NEVER;

	walk->course->link = request->is_ambiguous ? LINK_AMBIGUOUS : LINK_NONE;
	if (request->is_ambiguous || request->is_blind || !try) {
		run(walk,
		    request->is_ambiguous || request->is_blind ? SEGMENT_REMOTE : SEGMENT_PROXY,
		    answered_mono_ns);
		return NULL;
	}
	run(walk, SEGMENT_PROXY, exchange_try_start(request->tries));
	if (try != request->tries)
		run(walk, SEGMENT_FAILOVER, exchange_try_start(try));
	if (try->result && try->result != HOP_ANSWERED && !walk->is_stopped &&
	    try->ended_mono_ns < walk->limit_mono_ns)
		walk->limit_mono_ns = try->ended_mono_ns;
	return walk_connect(walk, try) ? walk_hop(walk, try) : NULL;
}

void segments_measure(const struct exchange *edge, uint64_t end_mono_ns, int64_t wall_offset_ns,
		      struct callback *callback, struct course *course)
{
	uint64_t idle_ns, arrived_mono_ns = segments_arrival(edge, &idle_ns);
	const struct exchange *request = edge;

	if (end_mono_ns < arrived_mono_ns)
		end_mono_ns = arrived_mono_ns;
	struct walk walk = {callback, course, wall_offset_ns, arrived_mono_ns, end_mono_ns, false};

	*course = (struct course){.limit_mono_ns = end_mono_ns, .link = LINK_NONE};
	callback->total_us = between_us(&walk, arrived_mono_ns, end_mono_ns);
	if (idle_ns)
		callback->idle_us = (int64_t)(idle_ns / 1000);
	walk_edge(&walk, edge);
	while (request && request->process->is_proxy)
		request = walk_proxy(&walk, request);
	if (request)
		walk_app(&walk, request);

	/* What is left is the way back: of the app's answer, or of the proxy's own after a failure.
	 */
	walk.is_stopped = walk.is_stopped && walk.at_mono_ns == end_mono_ns;
	walk.limit_mono_ns = end_mono_ns;
	if (walk.at_mono_ns < end_mono_ns ||
	    (edge->tries && !edge->is_ambiguous && !edge->is_blind))
		run(&walk, edge->process->is_proxy ? SEGMENT_REPLY : SEGMENT_HANDLER, end_mono_ns);
}
