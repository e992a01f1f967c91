#include "timeline/conn/sockets.h"

#include "bpf/process_events.h"
#include "timeline/conn/hints.h"
#include "timeline/conn/horizon.h"
#include "timeline/conn/opening.h"
#include "timeline/conn/stream.h"
#include "timeline/conn/wire.h"
#include "timeline/emit/counts.h"
#include "timeline/join/dials.h"
#include "timeline/join/ending.h"
#include "timeline/join/pending.h"
#include "timeline/join/unread.h"
#include "timeline/model/chain.h"
#include "timeline/model/lifetime.h"
#include "timeline/model/tenants.h"
#include "timeline/model/weight.h"

/* The event in hand may make it grow, so the next collection counts its bytes again. */
static struct conn *find_followed(const struct follower *follower, uint64_t id)
{
	struct conn *conn = model_find_conn(follower->model, id);

	if (!conn || conn->is_retired)
		return NULL;
	lifetime_review_conn(follower->model, conn);
	return conn;
}

static struct early_flow *early_flow(struct follower *follower, uint64_t flow)
{
	return &follower->early_flows[flow % EARLY_FLOWS];
}

static size_t weight_of_flow(const struct early_flow *early)
{
	size_t capacity = early->arrivals.capacity;

	return capacity ? weight_of_block(capacity * sizeof(struct arrival)) : 0;
}

static void clear_flow(struct follower *follower, struct early_flow *early)
{
	follower->model->bytes -= weight_of_flow(early);
	arrivals_clear(&early->arrivals);
}

static void take_packet(struct follower *follower, struct conn *conn, const struct arrival *packet)
{
	if (conn->side == SIDE_EDGE)
		wire_packet(follower->model, conn, packet);
	arrivals_add(&conn->stream.arrivals, packet);
}

static void start_reading(struct follower *follower, struct conn *conn,
			  const struct open_event *event)
{
	struct stream *stream = &conn->stream;
	struct early_flow *early = early_flow(follower, event->flow);

	stream->read_seq = stream->plain_seq = stream->front_seq = event->read_seq;
	arrivals_consume(&stream->arrivals, event->read_seq);
	if (early->flow != event->flow)
		return;
	for (unsigned i = 0; i < early->arrivals.count; i++)
		if (seq_ahead(early->arrivals.items[i].end_seq, event->read_seq) > 0)
			take_packet(follower, conn, &early->arrivals.items[i]);
	clear_flow(follower, early);
}

/* An age is in whole jiffies, and must not put the handshake's end before its start. */
static uint64_t established_at(const struct open_event *event)
{
	uint64_t now_mono_ns = event->head.mono_ns;
	uint64_t mono_ns = now_mono_ns - earlier(event->age_ns, now_mono_ns - 1);

	return mono_ns > event->syn_mono_ns ? mono_ns : earlier(event->syn_mono_ns, now_mono_ns);
}

static void pair_ends(struct conn *inner, struct conn *upstream)
{
	if (!upstream || upstream->side != SIDE_UPSTREAM)
		return;
	upstream->peer_id = inner->id;
	inner->peer_id = upstream->id;
}

void sockets_open(struct follower *follower, const struct open_event *event)
{
	if (event->side >= SIDE_COUNT || find_followed(follower, event->head.conn))
		return;
	struct conn *conn = lifetime_new_conn(follower->model, event->head.conn,
					      event->server.is_unix ? event->path : NULL);

	lifetime_review_conn(follower->model, conn);
	conn->side = event->side;
	conn->stream.losses = event->head.conn_losses;
	conn->is_old = conn->stream.is_midway = event->head.flags & EVENT_OLD;
	conn->client = event->client;
	conn->server = event->server;
	conn->realm = event->realm;
	conn->is_granted = event->is_granted;
	tenants_hold(&conn->tenant, tenants_get(follower->model, event->tenant));
	conn->syn_mono_ns = event->syn_mono_ns;
	if (!conn->is_old && conn->side == SIDE_UPSTREAM)
		conn->dialed_mono_ns = event->head.mono_ns;
	else if (!conn->is_old)
		conn->established_mono_ns = established_at(event);
	if (conn->side == SIDE_EDGE) {
		pending_await(follower->joiner, conn);
		start_reading(follower, conn, event);
	}
	if (conn->side != SIDE_INNER)
		return;
	pair_ends(conn, model_find_conn(follower->model, event->upstream));
	/* On a traced port, its packets were taken for a sender's. */
	if (event->flow && early_flow(follower, event->flow)->flow == event->flow)
		clear_flow(follower, early_flow(follower, event->flow));
}

void sockets_packet(struct follower *follower, const struct packet_event *event)
{
	struct conn *conn = event->head.conn ? find_followed(follower, event->head.conn) : NULL;
	struct early_flow *early = early_flow(follower, event->flow);
	struct arrival packet = {event->seq, event->seq + event->length, event->head.mono_ns,
				 event->head.mono_ns};

	if (conn) {
		take_packet(follower, conn, &packet);
		return;
	}
	/* Its socket is older than the attach, or this packet is the one that establishes it. */
	if (early->flow != event->flow) {
		horizon_forget_flow(follower, early);
		clear_flow(follower, early);
	}
	early->flow = event->flow;
	early->is_traced = event->head.conn || event->head.flags & EVENT_OLD;
	follower->model->bytes -= weight_of_flow(early);
	arrivals_add(&early->arrivals, &packet);
	follower->model->bytes += weight_of_flow(early);
}

void sockets_io(struct follower *follower, const struct io_event *event, const uint8_t *bytes)
{
	struct conn *conn = find_followed(follower, event->head.conn);

	if (!conn || !conn->process) {
		counts_lost(follower->emitter, 1);
		hints_describe(follower->model, event->head.conn);
		return;
	}
	lifetime_use_conn(follower->model, conn);
	uint64_t came_mono_ns =
		event->head.type == EVENT_READ && conn->wire
			? arrivals_of_byte(&conn->stream.arrivals, conn->stream.read_seq)
			: 0;

	stream_take(follower, conn, event, bytes);
	if (conn->side == SIDE_EDGE && event->head.type == EVENT_READ)
		horizon_take_read(follower, conn, event, bytes);
	if (conn->side == SIDE_EDGE)
		wire_used(follower->model, conn, came_mono_ns ? came_mono_ns : event->head.mono_ns);
}

static void take_owner(struct follower *follower, struct conn *conn,
		       const struct owner_event *event)
{
	struct process *process = lifetime_process(follower->model, event->tgid);
	bool is_first = !conn->process;

	/* Open exchanges have their role from the process, unless that has one for each request. */
	if (process->users && !process->is_either && process->is_proxy != (event->is_proxy != 0))
		return;
	process->pid = event->pid;
	process->is_proxy = event->is_proxy;
	process->is_either = event->is_either;
	process->is_watched = event->is_watched;
	process->is_go = event->head.flags & EVENT_GO;
	memcpy(process->name, event->name, sizeof(process->name) - 1);
	/* A dial is on the list of the process that made it, and stays with that one. */
	if (conn->is_dial)
		return;
	lifetime_give_conn(conn,
			   conn->side == SIDE_INNER ? chain_peer(follower->model, conn) : NULL,
			   process, tenants_get(follower->model, event->tenant));
	if (event->head.flags & EVENT_ACCEPTED)
		conn->accepted_mono_ns = event->head.mono_ns;
	if (is_first && conn->dialed_mono_ns)
		dials_add(follower->joiner, conn);
}

static void take_established(struct conn *conn, const struct established_event *event)
{
	conn->established_mono_ns = event->head.mono_ns;
	conn->realm = event->realm;
	conn->client = event->client;
}

static void take_departure(struct follower *follower, struct conn *conn,
			   const struct event_head *event)
{
	struct exchange *exchange;

	if (!conn->left_mono_ns)
		conn->left_mono_ns = event->mono_ns;
	conn->was_reset = conn->was_reset || event->type == EVENT_PEER_RESET;
	DL_FOREACH2(conn->exchanges, exchange, conn_next)
		ending_sender_left(follower->joiner, exchange);
}

static void take_close(struct follower *follower, struct conn *conn, uint64_t mono_ns)
{
	struct exchange *exchange;

	if (conn->closed_mono_ns)
		return;
	conn->closed_mono_ns = mono_ns;
	/* On an upstream connection this side is the client, and the server's close is its FIN. */
	if (conn->side != SIDE_UPSTREAM || conn->left_mono_ns)
		stream_close(follower, conn);
	DL_FOREACH2(conn->exchanges, exchange, conn_next)
		ending_conn_closed(follower->joiner, exchange);
	if (conn->side == SIDE_EDGE) {
		unread_write(follower->joiner, conn);
		opening_judge(follower->emitter, conn);
	}
	dials_closed(follower->joiner, conn);
}

static void take_gone(struct follower *follower, struct conn *conn, const struct event_head *event)
{
	if (conn->side == SIDE_EDGE && event->flags & EVENT_BYPASSED) {
		counts_unseen(follower->emitter, conn,
			      event->flags & EVENT_32_BIT ? UNSEEN_32_BIT : UNSEEN_IO_URING);
		follower->model->options.reads_are_unseen = true;
	}
	take_close(follower, conn, event->mono_ns);
	sockets_retire(follower, conn);
}

static bool tells_of_wire(const struct event_head *event)
{
	return (event->type >= EVENT_PEER_FIN && event->type <= EVENT_GONE) ||
	       event->type == EVENT_STILL_OPEN;
}

void sockets_change(struct follower *follower, const struct event_head *event)
{
	struct conn *conn = find_followed(follower, event->conn);

	if (!conn)
		return;
	if (conn->side == SIDE_EDGE && tells_of_wire(event))
		wire_judge(follower->emitter, conn, event);
	if (event->type == EVENT_WIRE)
		wire_take(follower->model, conn, (const struct wire_event *)event);
	else if (event->type == EVENT_OWNER)
		take_owner(follower, conn, (const struct owner_event *)event);
	else if (event->type == EVENT_ESTABLISHED)
		take_established(conn, (const struct established_event *)event);
	else if (event->type == EVENT_HANDSHAKE)
		opening_handshake(conn, event);
	else if (event->type == EVENT_PEER_FIN || event->type == EVENT_PEER_RESET)
		take_departure(follower, conn, event);
	else if (event->type == EVENT_SHUTDOWN)
		take_close(follower, conn, event->mono_ns);
	else if (event->type == EVENT_GONE)
		take_gone(follower, conn, event);
}

void sockets_retire(struct follower *follower, struct conn *conn)
{
	horizon_forget_conn(follower, conn);
	stream_stop(follower, conn);
	arrivals_clear(&conn->stream.arrivals);
	lifetime_retire_conn(follower->model, conn);
}

void sockets_clear(struct follower *follower)
{
	struct conn *conn;

	MODEL_FOREACH_CONN(follower->model, conn)
	if (!conn->is_retired)
		sockets_retire(follower, conn);
	for (size_t i = 0; i < EARLY_FLOWS; i++)
		clear_flow(follower, &follower->early_flows[i]);
}
