#include "timeline/conn/wire.h"

#include <sys/param.h>

#include "timeline/emit/counts.h"
#include "timeline/model/lifetime.h"

/* Packets that are overtaken by less than this were only reordered. */
#define GAP_MIN_NS MS_NS
/* A bridge shows one packet twice. A sender waits longer than this to repeat one. */
#define REPEAT_MIN_NS (10 * MS_NS)
#define TIMEOUT_MIN_NS (200 * MS_NS)
/* With more unread, the socket may have had no room for a packet. */
#define ROOMY_BYTES 16384
/* Twice TCP's shortest timeout. A younger gap may be about to be filled. */
#define STUCK_NS (400 * MS_NS)

static void remove_island(struct wire *wire, unsigned index)
{
	memmove(&wire->islands[index], &wire->islands[index + 1],
		(--wire->island_count - index) * sizeof(struct island));
}

/* Past the limit, a packet is joined to its neighbour, as if the bytes between them had come. */
static void add_island(struct wire *wire, unsigned index, const struct arrival *packet)
{
	struct island *island = &wire->islands[index];

	if (index < wire->island_count &&
	    (wire->island_count == ISLANDS_MAX || seq_ahead(packet->end_seq, island->seq) >= 0)) {
		if (seq_ahead(packet->seq, island->seq) < 0)
			island->seq = packet->seq;
	} else if (wire->island_count == ISLANDS_MAX) {
		island--;
	} else {
		memmove(island + 1, island, (wire->island_count++ - index) * sizeof(*island));
		*island = (struct island){packet->seq, packet->end_seq, packet->last_mono_ns};
	}
	if (seq_ahead(packet->end_seq, island->end_seq) > 0)
		island->end_seq = packet->end_seq;
}

/* Returns whether the front has thereby reached bytes that had come early. */
static bool advance(struct conn *conn, uint32_t seq)
{
	struct wire *wire = conn->wire;
	uint32_t *front_seq = &conn->stream.front_seq;
	bool has_reached = false;

	if (seq_ahead(seq, *front_seq) > 0)
		*front_seq = seq;
	while (wire && wire->island_count && seq_ahead(*front_seq, wire->islands[0].seq) >= 0) {
		if (seq_ahead(wire->islands[0].end_seq, *front_seq) > 0)
			*front_seq = wire->islands[0].end_seq;
		remove_island(wire, 0);
		has_reached = true;
	}
	return has_reached;
}

static void end_gap(struct wire *wire, uint64_t mono_ns)
{
	spans_close(&wire->gaps, mono_ns >= wire->gaps.open_mono_ns + GAP_MIN_NS ? mono_ns : 0);
	if (wire->island_count)
		spans_open(&wire->gaps, mono_ns);
}

/*
 * The kernel acknowledges what it takes, even for a server that stands still. So unread bytes that
 * are sent again after a timeout were dropped on this host, as by its firewall.
 */
static void take_dropped(struct conn *conn, const struct arrival *packet)
{
	struct stream *stream = &conn->stream;
	uint64_t first_mono_ns = arrivals_of_byte(&stream->arrivals, packet->seq);

	if (first_mono_ns <= conn->established_mono_ns ||
	    packet->last_mono_ns < first_mono_ns + TIMEOUT_MIN_NS ||
	    seq_ahead(packet->seq, stream->read_seq) < 0 || conn->wire->island_count ||
	    arrivals_from(&stream->arrivals, stream->read_seq) >= ROOMY_BYTES)
		return;
	spans_open(&conn->wire->gaps, first_mono_ns);
	spans_close(&conn->wire->gaps, packet->last_mono_ns);
	arrivals_add_again(&stream->arrivals, packet);
}

/* A keep-alive probe may repeat one byte. */
static void take_repeat(struct model *model, struct conn *conn, const struct arrival *packet)
{
	uint64_t last_mono_ns = later(conn->stream.arrivals.latest_mono_ns,
				      conn->wire ? conn->wire->repeat_mono_ns : 0);

	if (packet->end_seq - packet->seq > 1 &&
	    packet->last_mono_ns >= last_mono_ns + REPEAT_MIN_NS && lifetime_wire(model, conn)) {
		conn->wire->repeat_mono_ns = packet->last_mono_ns;
		conn->wire->resent++;
		take_dropped(conn, packet);
	}
}

static void take_out_of_order(struct model *model, struct conn *conn, const struct arrival *packet)
{
	struct wire *wire = conn->wire;
	unsigned index = 0;

	while (index < wire->island_count &&
	       seq_ahead(packet->seq, wire->islands[index].end_seq) > 0)
		index++;
	for (unsigned i = index; i < wire->island_count; i++) {
		const struct island *island = &wire->islands[i];

		if (seq_ahead(packet->seq, island->seq) < 0) {
			wire->resent += packet->last_mono_ns >= island->mono_ns + GAP_MIN_NS;
			break;
		}
		if (seq_ahead(packet->end_seq, island->end_seq) <= 0) {
			take_repeat(model, conn, packet);
			return;
		}
	}
	if (seq_ahead(packet->seq, conn->stream.front_seq) > 0) {
		add_island(wire, index, packet);
		spans_open(&wire->gaps, packet->last_mono_ns);
	} else if (advance(conn, packet->end_seq)) {
		end_gap(wire, packet->last_mono_ns);
	}
}

void wire_packet(struct model *model, struct conn *conn, const struct arrival *packet)
{
	int32_t new_bytes = seq_ahead(packet->end_seq, conn->stream.front_seq);
	bool is_early = seq_ahead(packet->seq, conn->stream.front_seq) > 0;

	if (new_bytes > WINDOW_MAX || new_bytes < -WINDOW_MAX)
		return;
	if (new_bytes <= 0)
		take_repeat(model, conn, packet);
	else if (is_early ? lifetime_wire(model, conn) : conn->wire)
		take_out_of_order(model, conn, packet);
	else
		conn->stream.front_seq = packet->end_seq;
}

/* What has been read has come, even if its packet was not seen. */
static void trust_reads(struct conn *conn)
{
	if (!advance(conn, conn->stream.read_seq))
		return;
	spans_close(&conn->wire->gaps, 0);
	if (conn->wire->island_count)
		spans_open(&conn->wire->gaps, conn->wire->islands[0].mono_ns);
}

static void follow_room(struct wire *wire, uint64_t mono_ns)
{
	if (wire->is_socket_full || wire->is_window_shut)
		spans_open(&wire->full, mono_ns);
	else
		spans_close(&wire->full, mono_ns);
}

void wire_used(struct model *model, struct conn *conn, uint64_t mono_ns)
{
	bool is_shut = conn->stream.parser && protocol_awaits_window(conn->stream.parser);

	trust_reads(conn);
	if (is_shut != (conn->wire && conn->wire->is_window_shut) && lifetime_wire(model, conn)) {
		conn->wire->is_window_shut = is_shut;
		follow_room(conn->wire, mono_ns);
	}
}

void wire_take(struct model *model, struct conn *conn, const struct wire_event *event)
{
	uint64_t mono_ns = event->head.mono_ns - earlier(event->age_ns, event->head.mono_ns - 1);
	struct wire *wire = lifetime_wire(model, conn);

	if (!wire)
		return;
	wire->resent = MAX((int64_t)wire->resent + event->resent, 0);
	if (event->news == WIRE_RESENT)
		return;
	wire->is_socket_full = event->news == WIRE_FULL;
	follow_room(wire, mono_ns);
}

/* A hole before a FIN shows in no packet that is stamped, so it is dated by the last that was. */
static bool is_stuck_inbound(const struct conn *conn, const struct event_head *event)
{
	uint64_t since_mono_ns = conn_has_gap(conn) ? conn->wire->gaps.open_mono_ns
						    : later(conn->stream.arrivals.latest_mono_ns,
							    conn->established_mono_ns);

	return event->flags & EVENT_HOLE && event->mono_ns >= since_mono_ns + STUCK_NS;
}

/* After a close the kernel goes on sending an answer, and the sender may yet get it. */
static bool is_stuck_outbound(const struct conn *conn, const struct event_head *event)
{
	return event->flags & EVENT_UNHEARD &&
	       (event->type != EVENT_SHUTDOWN || conn->left_mono_ns || !conn->has_request);
}

/* Whether the latest gap was ended by take_dropped, and the bytes are still unread. */
static bool was_last_dropped(const struct conn *conn)
{
	const struct spans *gaps = &conn->wire->gaps;

	return gaps->count &&
	       gaps->items[gaps->count - 1].to_mono_ns == conn->wire->repeat_mono_ns &&
	       arrivals_from(&conn->stream.arrivals, conn->stream.read_seq);
}

void wire_judge(struct emitter *emitter, struct conn *conn, const struct event_head *event)
{
	/* The socket lacks nothing, so it was hooklag that missed a packet. */
	if (conn_has_gap(conn) && !(event->flags & EVENT_HOLE)) {
		conn->wire->island_count = 0;
		spans_close(&conn->wire->gaps, 0);
	}

	bool is_stuck = is_stuck_inbound(conn, event) || is_stuck_outbound(conn, event);

	/* The socket still lacks the bytes that were dropped before, so their copy was dropped too.
	 */
	if (event->flags & EVENT_HOLE && conn->wire && was_last_dropped(conn))
		spans_open(&conn->wire->gaps, conn->wire->repeat_mono_ns);
	if (conn->has_lost_packets || event->type == EVENT_PEER_FIN || !is_stuck)
		return;
	conn->has_lost_packets = true;
	counts_connection(emitter, (struct fate){.outcome = CONNECTION_PACKETS_LOST}, conn);
}
