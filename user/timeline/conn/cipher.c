#include "timeline/conn/cipher.h"

#include "protocol/hello.h"
#include "protocol/records.h"
#include "protocol/shapes.h"
#include "timeline/conn/opening.h"
#include "timeline/emit/counts.h"
#include "timeline/join/ending.h"
#include "timeline/join/intake.h"
#include "timeline/model/lifetime.h"

/* A server writes its tickets this soon, and a sender that has its answer leaves this soon. */
#define PROMPT_NS (250 * MS_NS)
/* A longer wait between two of the server's records is a pause. An answer may have one. */
#define PAUSE_NS (100 * MS_NS)
#define ONE_WAY_MAX_NS (50 * MS_NS)
#define TICKET_SLACK_BYTES 16 /* by which one server's tickets differ */
#define LONG_REQUEST_BYTES 32768

enum phase {
	PHASE_UNASKED,
	PHASE_ASKED,
	PHASE_ANSWERED
};

/* What the server has written since the request began, if that may be no answer. */
enum doubt {
	DOUBT_NONE,
	DOUBT_TICKET,
	DOUBT_CONTINUE
};

struct cipher {
	struct records records[2]; /* by direction */
	struct hello hellos[2];
	struct shapes shapes;
	bool is_data[2]; /* the current record is part of a request, or of an answer */
	bool has_asked_before, has_written, had_request, had_exchange, has_paused;
	enum phase phase;
	enum doubt doubt;
	uint16_t first_size; /* of the server's first record since the handshake */
	uint32_t turn_seq;   /* the client's latest turn starts here */
	uint64_t turn_read_mono_ns, first_written_mono_ns, answer_mono_ns;
	struct stamp step;    /* the latest read or write of the handshake */
	struct stamp written; /* the server's latest record */
};

/* The current request. Once it has been answered, that is kept only until its record is written. */
static struct exchange *current(const struct conn *conn)
{
	struct exchange *last = conn->exchanges ? conn->exchanges->conn_prev : NULL;

	return last && last->is_opaque && (last->is_in_parser || exchange_is_pending(last)) ? last
											    : NULL;
}

static void let_go(struct joiner *joiner, struct exchange *exchange)
{
	exchange->is_in_parser = exchange->answer.is_in_doubt = false;
	lifetime_review(joiner->model, exchange);
}

static void withdraw(struct joiner *joiner, struct conn *conn)
{
	struct exchange *exchange = current(conn);

	conn->stream.cipher->doubt = DOUBT_NONE;
	if (!exchange)
		return;
	ending_withdraw(joiner, exchange);
	let_go(joiner, exchange);
}

static void give_up(const struct feed *feed, enum unseen_reason reason)
{
	struct exchange *exchange;

	withdraw(feed->joiner, feed->conn);
	DL_FOREACH2(feed->conn->exchanges, exchange, conn_next)
		if (exchange_is_pending(exchange))
			ending_withdraw(feed->joiner, exchange);
	counts_unseen(feed->joiner->emitter, feed->conn, reason);
	feed->conn->is_unseen = true;
}

static void set_doubt(struct conn *conn, enum doubt doubt)
{
	conn->stream.cipher->doubt = doubt;
	if (current(conn))
		current(conn)->answer.is_in_doubt = doubt != DOUBT_NONE;
}

/* The server's latest record is, or is part of, the answer. */
static void answer(struct joiner *joiner, struct conn *conn)
{
	struct cipher *cipher = conn->stream.cipher;
	struct exchange *exchange = current(conn);

	if (cipher->phase != PHASE_ANSWERED) {
		cipher->answer_mono_ns = cipher->written.mono_ns;
		arrivals_consume(&conn->stream.arrivals, conn->stream.read_seq);
	}
	cipher->phase = PHASE_ANSWERED;
	cipher->doubt = DOUBT_NONE;
	if (!exchange)
		return;
	let_go(joiner, exchange);
	ending_opaque_answer(joiner, exchange, &cipher->written);
}

static struct tickets *tickets_of(const struct conn *conn)
{
	return &conn->process->tickets[conn->stream.cipher->hellos[READS].can_resume];
}

static bool may_be_http2(const struct conn *conn)
{
	const struct cipher *cipher = conn->stream.cipher;

	return conn->stream.is_midway ||
	       (cipher->shapes.hides_types && cipher->hellos[READS].names_http2);
}

/* The settings and their acks take a round trip, and meanwhile may look like whole exchanges. */
static bool may_yet_show_http2(const struct feed *feed)
{
	return may_be_http2(feed->conn) &&
	       feed->stamp.mono_ns < feed->conn->tls_mono_ns + SECOND_NS;
}

/* By the hellos or, where they were missed, by this server's other connections. */
static bool is_http2(const struct conn *conn)
{
	const struct cipher *cipher = conn->stream.cipher;

	if (conn->stream.is_midway)
		return conn->process->has_multiplexed;
	return cipher->hellos[WRITES].names_http2 ||
	       (may_be_http2(conn) && !cipher->hellos[READS].names_other);
}

/* Whether the client sent a byte before it can have had the server's record. */
static bool crossed(const struct conn *conn, uint32_t seq, uint64_t written_mono_ns)
{
	uint64_t came_mono_ns = arrivals_of_byte(&conn->stream.arrivals, seq);
	uint64_t round_trip_ns = conn->syn_mono_ns && conn->established_mono_ns
					 ? conn->established_mono_ns - conn->syn_mono_ns
					 : 0;

	return came_mono_ns &&
	       came_mono_ns <= written_mono_ns + earlier(round_trip_ns / 2, ONE_WAY_MAX_NS);
}

static void begin(const struct feed *feed, uint32_t seq)
{
	struct conn *conn = feed->conn;
	struct cipher *cipher = conn->stream.cipher;

	cipher->had_request = conn->has_request;
	cipher->had_exchange = conn->has_exchange;
	cipher->phase = PHASE_ASKED;
	cipher->has_paused = false;

	struct exchange *exchange = lifetime_new_exchange(feed->joiner->model, conn);

	exchange->is_opaque = exchange->is_in_parser = true;
	exchange->request.began = feed->stamp;
	exchange->request.first_byte_mono_ns = arrivals_of_byte(&conn->stream.arrivals, seq);
	intake_opaque(feed->joiner, exchange);
}

/* The client goes on after a record that was in doubt. Returns whether it is the same request. */
static bool continues(const struct feed *feed, uint32_t seq)
{
	struct conn *conn = feed->conn;
	struct cipher *cipher = conn->stream.cipher;
	uint64_t written_mono_ns = cipher->written.mono_ns;

	if (cipher->doubt == DOUBT_CONTINUE && current(conn)) {
		current(conn)->request.expects_continue = true;
		current(conn)->request.continued_mono_ns = written_mono_ns;
		set_doubt(conn, DOUBT_NONE);
	}
	if (cipher->doubt != DOUBT_TICKET || crossed(conn, seq, written_mono_ns))
		return true;
	withdraw(feed->joiner, conn);
	counts_unseen(feed->joiner->emitter, conn, UNSEEN_TLS_UNREADABLE);
	return false;
}

static bool breaks_turns(const struct conn *conn, const struct record_part *part, bool starts_turn)
{
	const struct cipher *cipher = conn->stream.cipher;
	bool is_first = cipher->phase == PHASE_UNASKED && !conn->stream.is_midway;

	if (is_http2(conn) ||
	    (part->type && may_be_http2(conn) &&
	     (is_first
		      ? shapes_is_http2_preface(&cipher->shapes, part->size)
		      : cipher->has_written && shapes_is_http2_ack(&cipher->shapes, part->size)))) {
		conn->process->has_multiplexed |=
			cipher->hellos[WRITES].names_http2 || cipher->shapes.hides_types;
		return true;
	}
	return part->type && starts_turn && !is_first &&
	       !shapes_may_start_request(&cipher->shapes, part->size);
}

/* Returns whether the record is part of a request that is being timed. */
static bool take_client_record(const struct feed *feed, const struct record_part *part,
			       uint32_t seq, bool is_bound)
{
	struct conn *conn = feed->conn;
	struct cipher *cipher = conn->stream.cipher;
	/* A server may answer before it has read a body, and then read the rest. */
	bool is_rest =
		cipher->phase == PHASE_ANSWERED && crossed(conn, seq, cipher->answer_mono_ns);

	if (shapes_is_control(&cipher->shapes, part, true, cipher->phase == PHASE_ASKED))
		return false;
	if (!is_bound && breaks_turns(conn, part, cipher->phase != PHASE_ASKED && !is_rest)) {
		give_up(feed, UNSEEN_MULTIPLEXED);
		return false;
	}
	if (is_rest)
		return false;
	if (cipher->phase == PHASE_ASKED && continues(feed, seq))
		return true;
	if (current(conn) && (is_bound || !may_yet_show_http2(feed)))
		ending_conclude(feed->joiner, current(conn));
	/* The server went back to the socket after the handshake, with nothing to write first. */
	if (cipher->phase == PHASE_UNASKED && !cipher->has_written && cipher->shapes.hides_types &&
	    feed->stamp.mono_ns > conn->tls_mono_ns)
		tickets_of(conn)->are_absent = true;
	cipher->has_asked_before = cipher->phase != PHASE_UNASKED;
	cipher->turn_seq = seq;
	cipher->turn_read_mono_ns = feed->stamp.mono_ns;
	if (!is_bound)
		begin(feed, seq);
	return !is_bound;
}

static void extend_request(const struct feed *feed, uint32_t end_seq)
{
	struct stream *stream = &feed->conn->stream;
	struct exchange *exchange = current(feed->conn);

	if (!exchange || stream->cipher->phase != PHASE_ASKED)
		return;
	uint64_t came_mono_ns = arrivals_through_byte(&stream->arrivals, end_seq - 1);

	exchange->request.last_byte_mono_ns =
		records_are_cut(&stream->cipher->records[READS])
			? 0
			: earlier(or_never(came_mono_ns), feed->stamp.mono_ns);
	if (end_seq - stream->cipher->turn_seq > LONG_REQUEST_BYTES)
		arrivals_consume(&stream->arrivals, end_seq);
}

/* What the server's first record since the handshake, or a repeat of its size, may be. */
static enum doubt judge_ticket(const struct feed *feed, uint16_t size, bool *is_ticket)
{
	const struct conn *conn = feed->conn;
	struct cipher *cipher = conn->stream.cipher;
	struct tickets *tickets = tickets_of(conn);

	if (!cipher->shapes.hides_types || cipher->has_asked_before ||
	    (cipher->has_written && size != cipher->first_size))
		return DOUBT_NONE;
	/* OpenSSL and rustls write several, all of one size. */
	if (cipher->has_written || cipher->phase == PHASE_UNASKED)
		tickets->size = size;
	if (cipher->phase == PHASE_ANSWERED ||
	    (!cipher->has_written && cipher->phase == PHASE_ASKED &&
	     feed->stamp.mono_ns > conn->tls_mono_ns + PROMPT_NS && size != tickets->size))
		return DOUBT_NONE;
	*is_ticket = tickets->size && abs((int)tickets->size - size) <= TICKET_SLACK_BYTES;
	if (*is_ticket ||
	    (!tickets->size && (tickets->are_absent || !cipher->hellos[READS].can_resume)))
		return DOUBT_NONE;
	return DOUBT_TICKET;
}

/* Whether a further write shows that the server's only one so far was a ticket. */
static bool follows_ticket(const struct feed *feed)
{
	const struct cipher *cipher = feed->conn->stream.cipher;
	uint64_t first_mono_ns = cipher->first_written_mono_ns;

	if (!cipher->shapes.hides_types || cipher->has_asked_before || !first_mono_ns ||
	    first_mono_ns != cipher->written.mono_ns ||
	    first_mono_ns > feed->conn->tls_mono_ns + PROMPT_NS)
		return false;
	return feed->stamp.mono_ns > first_mono_ns + (cipher->doubt == DOUBT_TICKET ? 0 : PAUSE_NS);
}

/* Returns false for a server that speaks without being asked, as on a stream or a WebSocket. */
static bool may_go_on(const struct feed *feed)
{
	const struct conn *conn = feed->conn;
	struct cipher *cipher = conn->stream.cipher;
	bool has_waited_for_room =
		conn->wire && (conn->wire->full.count || conn->wire->full.open_mono_ns);

	if (feed->stamp.mono_ns < cipher->written.mono_ns + PAUSE_NS || has_waited_for_room ||
	    conn->left_mono_ns)
		return true;
	if (cipher->has_paused || !current(conn))
		return false;
	return cipher->has_paused = true;
}

/* Why the server's record ends the timing of its connection, or UNSEEN_NULL. */
static enum unseen_reason why_untimed(const struct feed *feed, const struct record_part *part)
{
	const struct conn *conn = feed->conn;
	const struct cipher *cipher = conn->stream.cipher;

	if (cipher->phase == PHASE_ANSWERED)
		return may_go_on(feed) ? UNSEEN_NULL : UNSEEN_MULTIPLEXED;
	/* After a record in doubt, this one may be a short body. */
	if (cipher->phase == PHASE_UNASKED || !part->type || cipher->doubt ||
	    shapes_may_start_answer(&cipher->shapes, part->size, true))
		return UNSEEN_NULL;
	if (!shapes_may_start_answer(&cipher->shapes, part->size, false))
		return UNSEEN_MULTIPLEXED;
	/* A head with no Date, or a frame of HTTP/2. */
	if (conn->stream.is_midway)
		return UNSEEN_TLS_OLDER;
	return may_be_http2(conn) && !cipher->has_asked_before ? UNSEEN_MULTIPLEXED : UNSEEN_NULL;
}

/* Returns whether the record is part of an answer, or may be. */
static bool take_server_record(const struct feed *feed, const struct record_part *part)
{
	struct conn *conn = feed->conn;
	struct cipher *cipher = conn->stream.cipher;
	bool is_ticket = false;

	if (shapes_is_control(&cipher->shapes, part, false, false))
		return false;
	bool is_interim = cipher->phase == PHASE_ASKED && cipher->doubt != DOUBT_CONTINUE &&
			  shapes_is_continue(&cipher->shapes, part->size);

	if (follows_ticket(feed))
		tickets_of(conn)->size = cipher->first_size;
	enum unseen_reason reason = is_interim ? UNSEEN_NULL : why_untimed(feed, part);

	if (reason) {
		give_up(feed, reason);
		return false;
	}
	enum doubt doubt = is_interim ? DOUBT_CONTINUE : judge_ticket(feed, part->size, &is_ticket);

	if (!cipher->has_written && !is_interim) {
		cipher->first_size = part->size;
		cipher->first_written_mono_ns = feed->stamp.mono_ns;
	}
	cipher->has_written = true;
	if (cipher->phase == PHASE_UNASKED)
		return false;
	set_doubt(conn, doubt);
	/* Tomcat, for one, may pass a connection from worker to worker until then. */
	if (is_ticket && current(conn))
		intake_again(feed->joiner, current(conn), &feed->stamp);
	return !is_ticket;
}

/*
 * A server with a pool, such as Tomcat, queues a connection for a worker anew between the steps of
 * its handshake. So the time up to a write by another thread is a wait for the app, as is the time
 * that the client's bytes lie unread.
 */
static void take_step(const struct feed *feed)
{
	struct conn *conn = feed->conn;
	struct stamp *step = &conn->stream.cipher->step;

	if (!feed->is_request && feed->stamp.thread != step->thread && step->mono_ns &&
	    step->mono_ns < feed->stamp.mono_ns)
		conn->tls_unread_ns += feed->stamp.mono_ns - step->mono_ns;
	*step = feed->stamp;
	/* A full TLS 1.2 handshake ends with the server's Finished. */
	if (conn->tls_mono_ns)
		conn->tls_mono_ns = later(conn->tls_mono_ns, feed->stamp.mono_ns);
}

static void take_part(const struct feed *feed, const struct io_event *event,
		      const struct record_part *part, size_t left)
{
	struct conn *conn = feed->conn;
	struct cipher *cipher = conn->stream.cipher;
	const struct preamble *preamble = &conn->stream.opening->preamble;
	int direction = feed->is_request ? READS : WRITES;
	uint64_t end_offset = event->offset + event->length - left;
	uint32_t end_seq = feed->last_seq + 1 - (uint32_t)left;

	if (!conn->stream.is_midway &&
	    (preamble->state != PREAMBLE_FINISHED ||
	     (feed->is_request && end_offset <= preamble->finished_offset))) {
		take_step(feed);
		if (part->type == TLS_HANDSHAKE_RECORD)
			hello_feed(&cipher->hellos[direction], part->data, part->length);
		if (feed->is_request && end_offset == preamble->finished_offset)
			cipher->shapes =
				shapes_by_finished(part, cipher->hellos[WRITES].has_sha384);
		return;
	}
	if (!feed->is_request && !conn->stream.is_midway && cipher->phase == PHASE_UNASKED &&
	    (part->type == TLS_CHANGE_CIPHER || part->type == TLS_HANDSHAKE_RECORD))
		take_step(feed);
	if (part->is_first && feed->is_request)
		cipher->is_data[READS] = take_client_record(
			feed, part, end_seq - part->length - (part->type ? TLS_HEADER_SIZE : 0),
			event->head.flags & EVENT_BOUND);
	else if (part->is_first)
		cipher->is_data[WRITES] = take_server_record(feed, part);
	if (!cipher->is_data[direction])
		return;
	if (feed->is_request) {
		extend_request(feed, end_seq);
		return;
	}
	cipher->written = feed->stamp;
	if (!cipher->doubt)
		answer(feed->joiner, conn);
}

/* Returns false where the connection is not one to time. */
static bool start(const struct feed *feed, const struct io_event *event)
{
	struct stream *stream = &feed->conn->stream;
	const struct preamble *preamble = &stream->opening->preamble;

	/* Their paths are unknown, so --path can neither report them nor pass over them. */
	if (!feed->is_request || stream->opening->is_bound ||
	    feed->joiner->model->options.path_count || preamble->state == PREAMBLE_PLAIN ||
	    (!stream->is_midway &&
	     (preamble->state == PREAMBLE_START || event->offset > preamble->payload_offset + 1)))
		return false;
	stream->cipher = memory_checked(calloc(1, sizeof(struct cipher)));
	stream->cipher->shapes = SHAPES_UNKNOWN;
	/* The preamble needs two bytes to know a handshake, so the first may have been read alone.
	 */
	if (!stream->is_midway && event->offset > preamble->payload_offset)
		stream->cipher->records[READS] =
			(struct records){{TLS_HANDSHAKE_RECORD}, 1, 0, false};
	return true;
}

void cipher_take(const struct feed *feed, const struct io_event *event, const uint8_t *bytes)
{
	struct conn *conn = feed->conn;
	struct stream *stream = &conn->stream;
	size_t length = event->length;
	struct record_part part;

	if (conn->side != SIDE_EDGE || conn->is_unseen || conn->closed_mono_ns ||
	    !stream->opening || (!stream->cipher && !start(feed, event)))
		return;
	if (stream->opening->is_bound && stream->cipher->phase == PHASE_UNASKED) {
		cipher_drop(feed->joiner, conn);
		return;
	}
	uint64_t payload_offset = stream->opening->preamble.payload_offset;

	if (feed->is_request && event->offset < payload_offset) {
		size_t proxy_header_size = earlier(payload_offset - event->offset, length);

		bytes = bytes ? bytes + proxy_header_size : NULL;
		length -= proxy_header_size;
	}
	while (!conn->is_unseen &&
	       records_next(&stream->cipher->records[!feed->is_request], &bytes, &length, &part))
		take_part(feed, event, &part, length);
}

void cipher_hand_over(struct joiner *joiner, struct conn *conn, const struct stamp *write)
{
	struct stream *stream = &conn->stream;
	struct cipher *cipher = stream->cipher;

	if (!cipher)
		return;
	if (write && cipher->phase != PHASE_UNASKED) {
		cipher->written = *write;
		answer(joiner, conn);
		cipher_drop(joiner, conn);
		stream->is_midway = true;
		opening_drop(conn);
	} else if (cipher->phase != PHASE_UNASKED) {
		/* The request that was last read from the socket is the one that now comes plain.
		 */
		if (current(conn)) {
			conn->has_request = cipher->had_request;
			conn->has_exchange = cipher->had_exchange;
		}
		withdraw(joiner, conn);
		if (cipher->has_asked_before) {
			stream->is_midway = true;
			stream->opening->first_seq = cipher->turn_seq;
			stream->opening->data_read_mono_ns = cipher->turn_read_mono_ns;
		}
	}
	cipher_drop(joiner, conn);
}

void cipher_close(struct joiner *joiner, struct conn *conn)
{
	struct cipher *cipher = conn->stream.cipher;

	if (!cipher)
		return;
	uint64_t ended_mono_ns = earlier(conn->closed_mono_ns, or_never(conn->left_mono_ns));

	if (cipher->doubt && current(conn) && ended_mono_ns < cipher->written.mono_ns + PROMPT_NS) {
		tickets_of(conn)->are_absent |= cipher->doubt == DOUBT_TICKET;
		answer(joiner, conn);
	} else if (cipher->doubt == DOUBT_TICKET && current(conn) &&
		   exchange_is_pending(current(conn))) {
		withdraw(joiner, conn);
		counts_unseen(joiner->emitter, conn, UNSEEN_TLS_UNREADABLE);
	}
	set_doubt(conn, DOUBT_NONE);
	/* An answer that came after the sender's FIN still waits for a reset. */
	if (cipher->phase == PHASE_ANSWERED && current(conn) &&
	    ended_mono_ns >= cipher->written.mono_ns)
		ending_conclude(joiner, current(conn));
}

void cipher_drop(struct joiner *joiner, struct conn *conn)
{
	struct exchange *exchange;

	if (!conn->stream.cipher)
		return;
	DL_FOREACH2(conn->exchanges, exchange, conn_next) {
		if (!exchange->is_opaque)
			continue;
		if (!exchange->result)
			ending_lost(joiner, exchange);
		let_go(joiner, exchange);
		ending_conclude(joiner, exchange);
	}
	free(conn->stream.cipher);
	conn->stream.cipher = NULL;
}
