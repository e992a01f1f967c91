#include "timeline/opening.h"

#include "timeline/notes.h"

/* No TLS record that holds a request is smaller, and an alert's is. */
#define REQUEST_RECORD_MIN 40

static struct opening *opening_of(struct conn *conn)
{
	if (!conn->opening) {
		conn->opening = timeline_alloc(sizeof(*conn->opening));
		conn->opening->first_seq = conn->read_seq;
	}
	return conn->opening;
}

static bool is_handshaking(const struct preamble *preamble)
{
	return preamble->state != PREAMBLE_START && preamble->state != PREAMBLE_PLAIN;
}

/* Handshake bytes that lay in the socket are the server's delay, not the handshake's. */
static void note_unread(struct conn *conn, const struct io_event *event)
{
	uint32_t seq = event->read_seq - event->rest - event->length;
	uint64_t from_mono_ns = arrivals_of_byte(&conn->arrivals, seq);

	if (from_mono_ns > conn->opening->last_read_mono_ns) {
		if (from_mono_ns < conn->accepted_mono_ns)
			from_mono_ns = conn->accepted_mono_ns;
		if (from_mono_ns < event->head.mono_ns)
			conn->tls_unread_ns += event->head.mono_ns - from_mono_ns;
	}
	conn->opening->last_read_mono_ns = event->head.mono_ns;
}

static void follow_handshake(struct conn *conn, const struct io_event *event, bool was_finished)
{
	struct opening *opening = conn->opening;
	const struct preamble *preamble = &opening->preamble;

	if (!conn->hello_mono_ns)
		conn->hello_mono_ns = arrivals_of_byte(
			&conn->arrivals, opening->first_seq + (uint32_t)preamble->payload_offset);
	if (!was_finished && !conn->tls_mono_ns)
		note_unread(conn, event);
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
	if (conn->is_midway) {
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

/* Counts a connection whose requests were decrypted where no probe saw it. */
static void count_unread(struct timeline *timeline, struct conn *conn)
{
	const struct opening *opening = conn->opening;
	const struct preamble *preamble = &opening->preamble;

	if (opening->is_bound || conn->is_counted || preamble->state == PREAMBLE_PLAIN)
		return;
	if (conn->is_midway ? conn->read_seq - opening->first_seq >= REQUEST_RECORD_MIN
			    : preamble->has_application_data || preamble->state == PREAMBLE_LOST) {
		notes_unseen(timeline, conn,
			     conn->is_midway ? UNSEEN_TLS_OLDER : UNSEEN_TLS_UNREADABLE);
		conn->is_counted = true;
	}
}

void opening_answered(struct timeline *timeline, struct conn *conn, const struct io_event *event)
{
	if (conn->side != SIDE_EDGE || !conn->opening)
		return;
	conn->opening->is_bound = conn->opening->is_bound || event->head.flags & EVENT_BOUND;
	count_unread(timeline, conn);
}

void opening_handshake(struct conn *conn, const struct event_head *event)
{
	if (conn->is_decrypted)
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
	const struct opening *opening = conn->opening;

	if (!opening || !opening->has_read) {
		conn->plain_seq = conn->read_seq;
		return;
	}
	if (conn->is_midway)
		conn->plain_seq = opening->first_seq;
	else if (opening->preamble.state == PREAMBLE_FINISHED)
		conn->plain_seq = opening->first_seq + (uint32_t)opening->preamble.finished_offset;
	else
		conn->plain_seq = event->read_seq - event->length;
	/* Plaintext proves that the handshake ended, by the last read at the latest. */
	if (!conn->tls_mono_ns && !conn->is_midway)
		conn->tls_mono_ns = opening->last_read_mono_ns;
	/* A request that the library took in along with the handshake is read when it is asked for.
	 */
	if (opening->data_read_mono_ns >= conn->tls_mono_ns)
		*read_mono_ns = opening->data_read_mono_ns;
}

void opening_judge(struct timeline *timeline, struct conn *conn)
{
	const struct opening *opening = conn->opening;

	if (!opening || !opening->has_read || conn->has_request)
		return;
	/* Its session is known, and yet its request never showed. */
	if (tls_is_partial(timeline))
		conn->opening->is_bound = false;
	else if (conn->is_decrypted)
		return;
	count_unread(timeline, conn);
	if (!conn->is_counted && !conn->is_midway && !conn->tls_mono_ns &&
	    (is_handshaking(&opening->preamble) || conn->has_handshake))
		notes_connection(timeline, CONNECTION_TLS_FAILED, &conn->client, 1);
}
