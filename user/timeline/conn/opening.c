#include "timeline/conn/opening.h"

#include "protocol/alert.h"
#include "timeline/emit/counts.h"

static struct opening *opening_of(struct conn *conn)
{
	if (!conn->stream.opening) {
		conn->stream.opening = memory_checked(calloc(1, sizeof(struct opening)));
		conn->stream.opening->first_seq = conn->stream.read_seq;
	}
	return conn->stream.opening;
}

static bool is_handshaking(const struct preamble *preamble)
{
	return preamble->state != PREAMBLE_START && preamble->state != PREAMBLE_PLAIN;
}

/* Handshake bytes that lay in the socket are the server's delay, not the handshake's. */
static void add_unread_time(struct conn *conn, const struct io_event *event)
{
	uint32_t seq = event->read_seq - event->rest - event->length;
	uint64_t from_mono_ns = arrivals_of_byte(&conn->stream.arrivals, seq);

	if (from_mono_ns > conn->stream.opening->last_read_mono_ns) {
		if (from_mono_ns < conn->accepted_mono_ns)
			from_mono_ns = conn->accepted_mono_ns;
		if (from_mono_ns < event->head.mono_ns)
			conn->tls_unread_ns += event->head.mono_ns - from_mono_ns;
	}
	conn->stream.opening->last_read_mono_ns = event->head.mono_ns;
}

static void follow_handshake(struct conn *conn, const struct io_event *event, bool was_finished)
{
	struct opening *opening = conn->stream.opening;
	const struct preamble *preamble = &opening->preamble;

	if (!conn->hello_mono_ns)
		conn->hello_mono_ns =
			arrivals_of_byte(&conn->stream.arrivals,
					 opening->first_seq + (uint32_t)preamble->payload_offset);
	if (!was_finished && !conn->tls_mono_ns)
		add_unread_time(conn, event);
	if (preamble->state != PREAMBLE_FINISHED)
		return;
	if (!was_finished && !conn->has_handshake)
		conn->tls_mono_ns = event->head.mono_ns;
	if (!opening->data_read_mono_ns &&
	    event->offset + event->length > preamble->finished_offset)
		opening->data_read_mono_ns = event->head.mono_ns;
}

size_t opening_request_bytes(struct conn *conn, const struct io_event *event, const uint8_t *bytes)
{
	struct opening *opening = opening_of(conn);
	struct preamble *preamble = &opening->preamble;

	opening->is_bound = opening->is_bound || event->head.flags & EVENT_BOUND;
	opening->has_read = true;
	if (conn->stream.is_midway) {
		if (!opening->data_read_mono_ns)
			opening->data_read_mono_ns = event->head.mono_ns;
		if (event->head.flags & EVENT_OPAQUE)
			return event->length;
		preamble->state = PREAMBLE_PLAIN;
		return 0;
	}
	bool was_finished = preamble->state == PREAMBLE_FINISHED;
	size_t taken = preamble_feed(preamble, bytes, event->length);

	if (conn->side != SIDE_EDGE)
		return taken;
	if (preamble->has_source) {
		memcpy(conn->client.ip, preamble->source_address, sizeof(conn->client.ip));
		conn->client.port = preamble->source_port;
	}
	if (is_handshaking(preamble))
		follow_handshake(conn, event, was_finished);
	return taken;
}

/* Some clients put their certificate and their Finished in one record. A request is a second. */
static bool hides_finished(const struct conn *conn)
{
	const struct opening *opening = conn->stream.opening;

	return conn->closed_mono_ns && opening->preamble.state != PREAMBLE_FINISHED &&
	       opening->preamble.encrypted_records > 1 && opening->has_answered_records;
}

/* Counts a connection whose requests were decrypted where no probe saw it. */
static void count_unseen(struct emitter *emitter, struct conn *conn)
{
	const struct opening *opening = conn->stream.opening;
	const struct preamble *preamble = &opening->preamble;

	if (opening->is_bound || conn->is_unseen || preamble->state == PREAMBLE_PLAIN)
		return;
	if (conn->stream.is_midway
		    ? conn->stream.read_seq - opening->first_seq >= REQUEST_BYTES_MIN
		    : preamble->has_application_data || preamble->state == PREAMBLE_LOST ||
			      hides_finished(conn)) {
		counts_unseen(emitter, conn,
			      conn->stream.is_midway ? UNSEEN_TLS_OLDER : UNSEEN_TLS_UNREADABLE);
		conn->is_unseen = true;
	}
}

void opening_answered(struct emitter *emitter, struct conn *conn, const struct io_event *event,
		      const uint8_t *bytes)
{
	struct opening *opening = conn->stream.opening;

	if (conn->side != SIDE_EDGE || !opening)
		return;
	opening->is_bound = opening->is_bound || event->head.flags & EVENT_BOUND;
	/* A server answers a sender's alert, or its close, with an alert of its own. */
	if (bytes && !opening->server_alert && !opening->preamble.alert && !conn->left_mono_ns)
		opening->server_alert = alert_in_record(bytes, event->length);
	if (opening->preamble.encrypted_records > 1 &&
	    !(bytes && alert_in_record(bytes, event->length)))
		opening->has_answered_records = true;
	if (!conn->stream.cipher)
		count_unseen(emitter, conn);
}

void opening_handshake(struct conn *conn, const struct event_head *event)
{
	if (conn->stream.is_decrypted)
		return;
	struct opening *opening = opening_of(conn);

	if (!conn->has_handshake)
		conn->tls_mono_ns = 0;
	opening->is_bound = conn->has_handshake = true;
	if (event->flags & EVENT_SUCCEEDED && !conn->tls_mono_ns)
		conn->tls_mono_ns = event->mono_ns;
}

void opening_decrypted(struct conn *conn, const struct io_event *event, uint64_t *read_mono_ns)
{
	const struct opening *opening = conn->stream.opening;

	if (!opening || !opening->has_read) {
		conn->stream.plain_seq = conn->stream.read_seq;
		return;
	}
	if (conn->stream.is_midway)
		conn->stream.plain_seq = opening->first_seq;
	else if (opening->preamble.state == PREAMBLE_FINISHED)
		conn->stream.plain_seq =
			opening->first_seq + (uint32_t)opening->preamble.finished_offset;
	else
		conn->stream.plain_seq = event->read_seq - event->length;
	/* Plaintext proves that the handshake ended, by the last read at the latest. */
	if (!conn->tls_mono_ns && !conn->stream.is_midway)
		conn->tls_mono_ns = opening->last_read_mono_ns;
	/*
	 * A request's ciphertext can come in the same read as the handshake's end. That read is not
	 * the request's, which then counts as read only when the server asks the library for it.
	 */
	if (opening->data_read_mono_ns >= conn->tls_mono_ns)
		*read_mono_ns = opening->data_read_mono_ns;
}

static struct fate failed_handshake(const struct conn *conn)
{
	const struct opening *opening = conn->stream.opening;

	if (!opening->server_alert && (opening->preamble.alert || conn->left_mono_ns))
		return (struct fate){CONNECTION_TLS_FAILED, PARTY_SENDER, opening->preamble.alert};
	return (struct fate){CONNECTION_TLS_FAILED, PARTY_SERVER, opening->server_alert};
}

/* Whether the sender finished its handshake, sent no request for a while, and then left. */
static bool left_in_silence(const struct model *model, const struct conn *conn)
{
	const struct stream *stream = &conn->stream;
	const struct opening *opening = stream->opening;
	/* The server may close on a close_notify before the FIN that follows it has come. */
	uint64_t left_mono_ns = opening && opening->preamble.alert && !opening->server_alert
					? stream->arrivals.latest_mono_ns
					: conn->left_mono_ns;

	if (stream->is_decrypted ? model_tls_is_partial(model)
				 : !opening || opening->preamble.has_application_data)
		return false;
	return conn->tls_mono_ns && left_mono_ns >= conn->tls_mono_ns + SILENCE_NS &&
	       arrivals_from(&stream->arrivals, stream->read_seq) < REQUEST_BYTES_MIN &&
	       conn->established_mono_ns + DOUBT_NS > model->doubt_until_mono_ns;
}

void opening_judge(struct emitter *emitter, struct conn *conn)
{
	struct opening *opening = conn->stream.opening;
	bool has_read = opening && opening->has_read;

	if (conn->has_request)
		return;
	/* A bound session may still have been read by a function that has no probe. */
	if (has_read && model_tls_is_partial(emitter->model))
		opening->is_bound = false;
	else if (conn->stream.is_decrypted)
		has_read = false;
	if (has_read)
		count_unseen(emitter, conn);
	if (conn->is_unseen || conn->stream.is_midway || conn->has_lost_packets)
		return;
	if (has_read && !conn->tls_mono_ns &&
	    (is_handshaking(&opening->preamble) || conn->has_handshake || opening->is_bound))
		counts_connection(emitter, failed_handshake(conn), conn);
	else if (left_in_silence(emitter->model, conn))
		counts_connection(emitter, (struct fate){.outcome = CONNECTION_NO_REQUEST}, conn);
}

void opening_drop(struct conn *conn)
{
	free(conn->stream.opening);
	conn->stream.opening = NULL;
}
