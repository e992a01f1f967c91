#include "timeline/stream.h"

#include "timeline/dials.h"
#include "timeline/ending.h"
#include "timeline/exchange.h"
#include "timeline/notes.h"
#include "timeline/opening.h"
#include "timeline/unread.h"

#define TLS_RECORD_OVERHEAD 22 /* TLS 1.3's, and the least of any version */

static enum protocol_direction protocol_direction(const struct conn *conn, int direction)
{
	return (direction == WRITES) == (conn->side == SIDE_UPSTREAM) ? PROTOCOL_REQUESTS
								      : PROTOCOL_RESPONSES;
}

static struct conn_hint *hint_for(struct timeline *timeline, uint64_t conn_id)
{
	struct kernel_shared *shared = timeline->options.shared;
	struct conn_hint *hint = shared ? &shared->hints[conn_id % HINT_SLOTS] : NULL;

	if (hint && hint->conn != conn_id) {
		*hint = (struct conn_hint){0};
		__atomic_store_n(&hint->conn, conn_id, __ATOMIC_RELEASE);
	}
	return hint;
}

void stream_ask_about(struct timeline *timeline, uint64_t conn_id)
{
	struct conn_hint *hint = hint_for(timeline, conn_id);

	if (hint)
		hint->describe = true;
}

static void skip_ahead(struct timeline *timeline, struct conn *conn, int direction, uint64_t count)
{
	struct conn_hint *hint = hint_for(timeline, conn->id);
	uint64_t offset = conn->offset[direction];

	if (!hint)
		return;
	if (hint->decrypted != conn->is_decrypted)
		hint->skip_until[READS] = hint->skip_until[WRITES] = 0;
	hint->skip_until[direction] = count > UINT64_MAX - offset ? UINT64_MAX : offset + count;
	__atomic_store_n(&hint->decrypted, conn->is_decrypted, __ATOMIC_RELEASE);
}

/* Tells the kernel side when the rest of a body, or of the connection, needs no copy. */
static void spare_copies(struct timeline *timeline, struct conn *conn, int direction)
{
	enum protocol_direction way = protocol_direction(conn, direction);
	uint64_t skippable = protocol_skippable(conn->protocol, way);
	enum protocol_state state = protocol_state(conn->protocol);
	const struct exchange *only = conn->exchanges ? conn->exchanges->conn_prev : NULL;

	if (state == PROTOCOL_FOREIGN && conn->side == SIDE_EDGE && !conn->is_counted &&
	    !(conn->opening && conn->opening->is_bound)) {
		notes_unseen(timeline, conn, UNSEEN_NOT_HTTP);
		conn->is_counted = true;
	}
	if (skippable < EVENT_BYTES_MAX)
		return;
	if (state == PROTOCOL_FOREIGN || state == PROTOCOL_UPGRADED ||
	    (only && !only->stream &&
	     (way == PROTOCOL_REQUESTS ? only->print.body.length >= BODY_HASHED_BYTES
				       : only->answer_length >= ANSWER_COPIED_BYTES)))
		skip_ahead(timeline, conn, direction, skippable);
}

static void weigh_parser(struct timeline *timeline, struct conn *conn)
{
	size_t bytes = conn->protocol ? protocol_memory(conn->protocol) : 0;

	timeline->parser_bytes += bytes - conn->protocol_bytes;
	conn->protocol_bytes = bytes;
}

static void drop_parser(struct timeline *timeline, struct conn *conn)
{
	protocol_free(conn->protocol);
	conn->protocol = NULL;
	conn->fed[READS] = conn->fed[WRITES] = 0;
	ending_parser_gone(conn);
	weigh_parser(timeline, conn);
}

static void drop_opening(struct conn *conn)
{
	free(conn->opening);
	conn->opening = NULL;
}

void stream_stop(struct timeline *timeline, struct conn *conn)
{
	if (conn->protocol)
		drop_parser(timeline, conn);
	drop_opening(conn);
	/* Whatever comes next is neither the connection's start nor its first request. */
	conn->is_midway = conn->has_request = true;
}

static void feed(struct timeline *timeline, struct conn *conn, int direction, const uint8_t *bytes,
		 size_t length)
{
	enum protocol_direction way = protocol_direction(conn, direction);

	if (!conn->protocol && way == PROTOCOL_REQUESTS)
		conn->protocol = protocol_new(&exchange_sink, timeline, conn->is_midway);
	if (!conn->protocol || !length)
		return;
	timeline->feed.fed = conn->fed[direction];
	conn->fed[direction] += length;
	protocol_feed(conn->protocol, way, bytes, length);
	if (bytes || way != PROTOCOL_REQUESTS ||
	    protocol_state(conn->protocol) != PROTOCOL_SEARCHING)
		return;
	/* A request may lie in these bytes, and will never be known. */
	if (conn->side == SIDE_EDGE)
		notes_lost(timeline, 1);
	else if (conn->side == SIDE_UPSTREAM)
		conn->process->opaque_mono_ns = timeline->feed.stamp.mono_ns;
}

/* Raw bytes from before the first plaintext. Returns how many leading ones are not plaintext. */
static size_t pass_opening(struct timeline *timeline, struct conn *conn, int direction,
			   const struct io_event *event, const uint8_t *bytes)
{
	if (protocol_direction(conn, direction) == PROTOCOL_RESPONSES) {
		opening_answered(timeline, conn, event);
		return event->length;
	}
	/* With no first bytes, it is unknown whether these are HTTP or TLS. */
	if (event->head.flags & EVENT_SPLICED && conn->side == SIDE_EDGE && !conn->opening &&
	    !conn->is_counted) {
		notes_unseen(timeline, conn, UNSEEN_SPLICED);
		conn->is_counted = true;
	}
	/* A sender that gave up while its ClientHello lay unread was not failed by TLS. */
	if (conn->left_mono_ns && !conn->opening && event->head.flags & EVENT_OPAQUE)
		unread_write(timeline, conn);
	size_t taken = opening_request_bytes(conn, event, bytes);
	const struct preamble *preamble = &conn->opening->preamble;

	if (preamble->state == PREAMBLE_START)
		return taken;
	if (preamble->state != PREAMBLE_PLAIN) {
		if (conn->side == SIDE_INNER)
			skip_ahead(timeline, conn, direction, UINT64_MAX);
		return taken;
	}
	if (preamble->payload_offset)
		conn->first_read.mono_ns = 0;
	timeline->feed.offset += taken - preamble->held_length;
	feed(timeline, conn, direction, preamble->held, preamble->held_length);
	timeline->feed.offset += preamble->held_length;
	timeline->feed.seq += taken;
	return taken;
}

/*
 * A TLS library reads the socket only when it has no whole record left. So after a socket read, the
 * plaintext starts where the reads before had got to; otherwise it follows the last plaintext.
 */
static void place_plaintext(struct conn *conn, const struct io_event *event, struct feed *feed)
{
	if (conn->opening || !conn->has_plaintext)
		opening_decrypted(conn, event, &feed->read_mono_ns);
	else if (event->read_seq != conn->read_seq)
		conn->plain_seq = conn->read_seq;
	conn->has_plaintext = true;
	drop_opening(conn);
	if (!feed->read_mono_ns)
		feed->read_mono_ns = event->read_mono_ns;

	uint32_t left = event->read_seq - conn->plain_seq;
	uint32_t size = event->length + TLS_RECORD_OVERHEAD;

	feed->seq = left ? conn->plain_seq : conn->plain_seq - 1;
	feed->last_seq = event->read_seq - 1;
	/* A little is added, so that the next record's place errs toward its inside. */
	conn->plain_seq += size + 8 < left ? size + 8 : left;
}

static void place(struct conn *conn, const struct io_event *event, int direction, struct feed *feed)
{
	*feed = (struct feed){.stamp = {event->head.mono_ns, event->thread, event->times},
			      .offset = event->offset,
			      .conn = conn};
	if (direction == READS && conn->is_decrypted) {
		place_plaintext(conn, event, feed);
	} else if (direction == READS) {
		feed->last_seq = event->read_seq - event->rest - 1;
		feed->seq = feed->last_seq + 1 - event->length;
	}
	if (!feed->read_mono_ns)
		feed->read_mono_ns = event->head.mono_ns;
}

/* Returns false for an event of the raw stream that came after the plaintext took over. */
static bool check_continuity(struct timeline *timeline, struct conn *conn,
			     const struct io_event *event, int direction)
{
	bool is_decrypted = event->head.flags & EVENT_DECRYPTED;

	if (conn->is_decrypted && !is_decrypted)
		return false;
	if (is_decrypted && !conn->is_decrypted) {
		conn->is_decrypted = true;
		conn->offset[READS] = conn->offset[WRITES] = conn->first_read.mono_ns = 0;
		if (conn->protocol)
			drop_parser(timeline, conn);
	}
	if (event->offset != conn->offset[direction] || event->head.conn_losses != conn->losses)
		stream_stop(timeline, conn);
	conn->losses = event->head.conn_losses;
	conn->offset[direction] = event->offset + event->length;
	return true;
}

static void note_first_read(struct conn *conn, const struct feed *feed)
{
	if (conn->first_read.mono_ns)
		return;
	conn->first_read = feed->stamp;
	conn->first_read.mono_ns = feed->read_mono_ns;
	conn->first_byte_mono_ns = arrivals_of_byte(&conn->arrivals, feed->seq);
}

void stream_take(struct timeline *timeline, struct conn *conn, const struct io_event *event,
		 const uint8_t *bytes)
{
	int direction = event->head.type == EVENT_READ ? READS : WRITES;
	bool is_request = protocol_direction(conn, direction) == PROTOCOL_REQUESTS;
	bool is_opaque = event->head.flags & EVENT_OPAQUE;
	size_t taken = 0;

	if (!conn->process || !check_continuity(timeline, conn, event, direction))
		return;
	place(conn, event, direction, &timeline->feed);
	timeline->feed.is_request = is_request;
	if (is_request)
		note_first_read(conn, &timeline->feed);
	if (conn->side == SIDE_UPSTREAM && is_opaque)
		taken = event->length;
	else if (!conn->is_decrypted && (!conn->protocol || is_opaque))
		taken = pass_opening(timeline, conn, direction, event, bytes);

	if (taken < event->length) {
		if (is_request)
			note_first_read(conn, &timeline->feed);
		feed(timeline, conn, direction, bytes ? bytes + taken : NULL,
		     event->length - taken);
	} else if (conn->side == SIDE_UPSTREAM && is_request &&
		   (conn->is_decrypted || !(event->head.flags & EVENT_BOUND)) &&
		   (is_opaque || conn->opening->preamble.state != PREAMBLE_START)) {
		conn->process->opaque_mono_ns = event->head.mono_ns;
		dials_remove(timeline, conn);
	}
	if (conn->protocol) {
		spare_copies(timeline, conn, direction);
		weigh_parser(timeline, conn);
		if (conn->has_request)
			drop_opening(conn);
	}
	if (direction == READS) {
		conn->read_seq = event->read_seq - (conn->is_decrypted ? 0 : event->rest);
		/* A handshake's packets are kept, as the first request may be among them. */
		if (conn->is_decrypted)
			arrivals_consume(&conn->arrivals, conn->plain_seq);
		else if (conn->protocol)
			arrivals_consume(&conn->arrivals, conn->plain_seq = conn->read_seq);
	}
	timeline->feed.stamp.mono_ns = 0;
}
