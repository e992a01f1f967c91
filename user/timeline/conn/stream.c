#include "timeline/conn/stream.h"

#include "timeline/conn/cipher.h"
#include "timeline/conn/foreign.h"
#include "timeline/conn/hints.h"
#include "timeline/conn/messages.h"
#include "timeline/conn/opening.h"
#include "timeline/emit/counts.h"
#include "timeline/join/dials.h"
#include "timeline/join/unread.h"

#define TLS_RECORD_OVERHEAD 22 /* TLS 1.3's, and the least of any version */
/* Added to each record's size, so that the next record's place errs toward its inside. */
#define TLS_RECORD_MARGIN 8

static int direction_of(const struct io_event *event)
{
	return event->head.type == EVENT_READ ? READS : WRITES;
}

static enum protocol_direction way_of(const struct feed *feed)
{
	return feed->is_request ? PROTOCOL_REQUESTS : PROTOCOL_RESPONSES;
}

static void count_unseen(struct follower *follower, struct conn *conn, enum unseen_reason reason)
{
	if (conn->side != SIDE_EDGE || conn->is_unseen)
		return;
	counts_unseen(follower->emitter, conn, reason);
	conn->is_unseen = true;
}

/* Whether all that is ever needed of the current body has been copied. HTTP/2 has several. */
static bool has_enough_body(const struct feed *feed)
{
	const struct exchange *first = feed->conn->exchanges;
	const struct exchange *latest = first ? first->conn_prev : NULL;

	if (!latest || latest->request.stream)
		return false;
	return feed->is_request ? latest->request.print.body.length >= BODY_HASHED_BYTES
				: latest->answer.length >= ANSWER_COPIED_BYTES;
}

/* Tells the kernel side when the rest of a body, or of the connection, needs no copy. */
static void spare_copies(struct follower *follower, const struct feed *feed, int direction)
{
	const struct stream *stream = &feed->conn->stream;
	uint64_t skippable = protocol_skippable(stream->parser, way_of(feed));
	enum protocol_state state = protocol_state(stream->parser);

	if (state == PROTOCOL_FOREIGN && !(stream->opening && stream->opening->is_bound))
		count_unseen(follower, feed->conn, UNSEEN_NOT_HTTP);
	if (skippable >= EVENT_BYTES_MAX &&
	    (state == PROTOCOL_FOREIGN || state == PROTOCOL_UPGRADED || has_enough_body(feed)))
		hints_skip(follower->model, feed->conn, direction, skippable);
}

static void drop_parser(struct follower *follower, struct conn *conn)
{
	struct stream *stream = &conn->stream;

	if (!stream->parser)
		return;
	protocol_free(stream->parser);
	stream->parser = NULL;
	stream->fed[READS] = stream->fed[WRITES] = 0;
	messages_abandon(follower->joiner, conn);
}

void stream_stop(struct follower *follower, struct conn *conn)
{
	drop_parser(follower, conn);
	cipher_drop(follower->joiner, conn);
	opening_drop(conn);
	conn->stream.turn_mono_ns = 0;
	/* Whatever comes next is neither the connection's start nor its first request. */
	conn->stream.is_midway = conn->has_request = true;
}

void stream_close(struct follower *follower, struct conn *conn)
{
	cipher_close(follower->joiner, conn);
	if (conn->stream.parser)
		protocol_close(conn->stream.parser,
			       &(struct feed){.joiner = follower->joiner, .conn = conn});
}

static void parse(struct follower *follower, struct feed *feed, int direction, const uint8_t *bytes,
		  size_t length)
{
	struct conn *conn = feed->conn;
	struct stream *stream = &conn->stream;

	if (!stream->parser && feed->is_request)
		stream->parser = protocol_new(&messages_sink, stream->is_midway);
	if (!stream->parser || !length)
		return;
	feed->fed = stream->fed[direction];
	stream->fed[direction] += length;
	protocol_feed(stream->parser, feed, way_of(feed), bytes, length);
	if (bytes || !feed->is_request || protocol_state(stream->parser) != PROTOCOL_SEARCHING)
		return;
	/* These bytes were not captured, so a request that starts in them will never be known. */
	if (conn->side == SIDE_UPSTREAM)
		conn->process->proxy.opaque_mono_ns = feed->stamp.mono_ns;
	else
		counts_lost(follower->emitter, 1);
}

/* Raw bytes from before the first plaintext. Returns how many leading ones are not plaintext. */
static size_t pass_opening(struct follower *follower, struct feed *feed,
			   const struct io_event *event, const uint8_t *bytes)
{
	struct conn *conn = feed->conn;
	struct stream *stream = &conn->stream;

	if (!feed->is_request) {
		opening_answered(follower->emitter, conn, event, bytes);
		cipher_take(feed, event, bytes);
		return event->length;
	}
	/* Spliced bytes cannot be copied, so it stays unknown whether they are HTTP or TLS. */
	if (event->head.flags & EVENT_SPLICED && !stream->opening)
		count_unseen(follower, conn, UNSEEN_SPLICED);
	/* A sender that gave up while its ClientHello lay unread was not failed by TLS. */
	if (conn->left_mono_ns && !stream->opening && event->head.flags & EVENT_OPAQUE)
		unread_write(follower->joiner, conn);
	/* Behind a proxy only requests are reported, so this one's head was not captured. */
	if (conn->side == SIDE_INNER && !bytes && !stream->opening && !stream->is_midway)
		counts_lost(follower->emitter, 1);
	size_t taken = opening_request_bytes(conn, event, bytes);
	const struct preamble *preamble = &stream->opening->preamble;

	cipher_take(feed, event, bytes);
	if (preamble->state == PREAMBLE_START)
		return taken;
	if (preamble->state != PREAMBLE_PLAIN) {
		if (conn->side == SIDE_INNER)
			hints_skip(follower->model, conn, direction_of(event), UINT64_MAX);
		return taken;
	}
	/* Plain bytes that a TLS library has read are a failed handshake, whatever they say. */
	if (conn->side == SIDE_EDGE && stream->opening->is_bound && !stream->is_midway)
		return event->length;
	/* A read of the PROXY header alone is not the first read of the request. */
	if (preamble->payload_offset)
		stream->first_read.mono_ns = 0;
	feed->offset += taken - preamble->held_length;
	parse(follower, feed, direction_of(event), preamble->held, preamble->held_length);
	feed->offset += preamble->held_length;
	feed->seq += taken;
	return taken;
}

/* Bytes between a proxy and its upstream that cannot be read. Returns their length. */
static size_t pass_unreadable(const struct feed *feed, const struct io_event *event)
{
	if (feed->conn->side == SIDE_INNER)
		foreign_take_inner(feed, event->length);
	else if (!(event->head.flags & EVENT_BOUND))
		foreign_take_upstream(feed, event->length);
	else if (!feed->conn->hello_mono_ns && !feed->conn->is_old)
		feed->conn->hello_mono_ns = feed->stamp.mono_ns;
	return event->length;
}

/*
 * A TLS library reads the socket only when it has no whole record left. So after a socket read, the
 * plaintext starts where the reads before had got to; otherwise it follows the last plaintext.
 */
static void place_plaintext(struct feed *feed, const struct io_event *event)
{
	struct stream *stream = &feed->conn->stream;

	if (stream->opening || !stream->has_plaintext)
		opening_decrypted(feed->conn, event, &feed->read_mono_ns);
	else if (event->read_seq != stream->read_seq)
		stream->plain_seq = stream->read_seq;
	stream->has_plaintext = true;
	opening_drop(feed->conn);
	if (!feed->read_mono_ns)
		feed->read_mono_ns = event->read_mono_ns;

	uint32_t left = event->read_seq - stream->plain_seq;
	uint32_t size = event->length + TLS_RECORD_OVERHEAD + TLS_RECORD_MARGIN;

	feed->seq = left ? stream->plain_seq : stream->plain_seq - 1;
	feed->last_seq = event->read_seq - 1;
	stream->plain_seq += size < left ? size : left;
}

static void place(struct feed *feed, const struct io_event *event)
{
	if (direction_of(event) == READS && feed->conn->stream.is_decrypted) {
		place_plaintext(feed, event);
	} else if (direction_of(event) == READS) {
		feed->last_seq = event->read_seq - event->rest - 1;
		feed->seq = feed->last_seq + 1 - event->length;
	}
	if (!feed->read_mono_ns)
		feed->read_mono_ns = event->head.mono_ns;
}

/*
 * A loss leaves a gap in each direction, and the second shows only when the next request is being
 * answered. HTTP/2 names each answer's request, so that one need not be given up as well.
 */
static bool gap_is_past(const struct conn *conn, int direction)
{
	return conn->stream.is_midway && !conn->stream.fed[direction] && conn->exchanges &&
	       conn->exchanges->conn_prev->request.stream;
}

/* Returns false for an event of the raw stream that came after the plaintext took over. */
static bool check_continuity(struct follower *follower, struct conn *conn,
			     const struct io_event *event)
{
	struct stream *stream = &conn->stream;
	uint64_t *offset = &stream->offset[direction_of(event)];
	bool is_decrypted = event->head.flags & EVENT_DECRYPTED;

	if (stream->is_decrypted && !is_decrypted)
		return false;
	if (is_decrypted && !stream->is_decrypted) {
		struct stamp stamp = {event->head.mono_ns, event->thread, event->times};

		cipher_hand_over(follower->joiner, conn,
				 direction_of(event) == WRITES ? &stamp : NULL);
		stream->is_decrypted = true;
		stream->offset[READS] = stream->offset[WRITES] = stream->first_read.mono_ns = 0;
		drop_parser(follower, conn);
	}
	if (stream->lacks_offset[READS] && stream->lacks_offset[WRITES])
		stream->losses = event->head.conn_losses;
	if (stream->lacks_offset[direction_of(event)])
		*offset = event->offset;
	stream->lacks_offset[direction_of(event)] = false;
	if ((event->offset != *offset && !gap_is_past(conn, direction_of(event))) ||
	    event->head.conn_losses != stream->losses)
		stream_stop(follower, conn);
	stream->losses = event->head.conn_losses;
	*offset = event->offset + event->length;
	return true;
}

static void note_first_read(const struct feed *feed)
{
	struct stream *stream = &feed->conn->stream;

	if (!feed->is_request || stream->first_read.mono_ns)
		return;
	stream->first_read = feed->stamp;
	stream->first_read.mono_ns = feed->read_mono_ns;
	stream->first_byte_mono_ns = arrivals_of_byte(&stream->arrivals, feed->seq);
}

/* Whether a proxy has sent upstream something that could be a request, and will never be read. */
static bool is_opaque_try(const struct feed *feed, const struct io_event *event)
{
	const struct stream *stream = &feed->conn->stream;
	bool will_be_decrypted = !stream->is_decrypted && event->head.flags & EVENT_BOUND;

	return feed->conn->side == SIDE_UPSTREAM && feed->is_request && !will_be_decrypted &&
	       (event->head.flags & EVENT_OPAQUE ||
		(stream->opening && stream->opening->preamble.state != PREAMBLE_START));
}

/* The packets of a handshake are kept, as the first request may be among them. */
static void forget_packets_read(struct stream *stream, const struct io_event *event)
{
	stream->read_seq = event->read_seq - (stream->is_decrypted ? 0 : event->rest);
	if (!stream->is_decrypted && stream->parser)
		stream->plain_seq = stream->read_seq;
	if (stream->is_decrypted || stream->parser)
		arrivals_consume(&stream->arrivals, stream->plain_seq);
}

void stream_take(struct follower *follower, struct conn *conn, const struct io_event *event,
		 const uint8_t *bytes)
{
	struct stream *stream = &conn->stream;
	int direction = direction_of(event);
	bool is_opaque = event->head.flags & EVENT_OPAQUE;
	size_t taken = 0;
	struct feed feed = {
		.joiner = follower->joiner,
		.conn = conn,
		.is_request = (direction == WRITES) == (conn->side == SIDE_UPSTREAM),
		.stamp = {event->head.mono_ns, event->thread, event->times},
		.offset = event->offset,
	};

	if (!check_continuity(follower, conn, event))
		return;
	place(&feed, event);
	note_first_read(&feed);
	if (conn->side != SIDE_EDGE && is_opaque)
		taken = pass_unreadable(&feed, event);
	else if (!stream->is_decrypted && (!stream->parser || is_opaque))
		taken = pass_opening(follower, &feed, event, bytes);

	if (taken < event->length) {
		note_first_read(&feed);
		parse(follower, &feed, direction, bytes ? bytes + taken : NULL,
		      event->length - taken);
	} else if (is_opaque_try(&feed, event)) {
		conn->process->proxy.opaque_mono_ns = event->head.mono_ns;
		dials_remove(follower->joiner, conn);
	}
	if (stream->parser) {
		spare_copies(follower, &feed, direction);
		if (conn->has_request)
			opening_drop(conn);
	}
	if (direction == READS)
		forget_packets_read(stream, event);
}
