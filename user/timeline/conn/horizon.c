#include "timeline/conn/horizon.h"

#include "timeline/conn/opening.h"
#include "timeline/emit/segments.h"
#include "timeline/join/stake.h"

/* Bytes that nobody has read or written off for this long are given up. */
#define STUCK_NS (OPEN_MAX_NS + 30 * SECOND_NS)
/* A TLS library reads an alert with no event. With a block cipher, one takes up to this many bytes.
 */
#define ALERT_BYTES_MAX 85

struct search {
	uint64_t now_mono_ns, since_mono_ns, oldest_mono_ns;
	bool is_stuck;
};

/* Something that began at `from` may be a callback, and showed that at `sign`. */
static void hold(struct search *search, uint64_t from_mono_ns, uint64_t sign_mono_ns)
{
	if (sign_mono_ns < search->since_mono_ns)
		return;
	search->oldest_mono_ns = earlier(search->oldest_mono_ns, from_mono_ns);
	search->is_stuck |= sign_mono_ns + STUCK_NS < search->now_mono_ns;
}

/* `opened_mono_ns` is the connection's start if the bytes are its first request, or else 0. */
static void hold_packets(struct search *search, const struct arrivals *arrivals, uint32_t read_seq,
			 uint64_t opened_mono_ns)
{
	for (unsigned i = 0; i < arrivals->count; i++) {
		const struct arrival *packet = &arrivals->items[i];

		if (seq_ahead(packet->end_seq, read_seq) > 0)
			hold(search, earlier(or_never(opened_mono_ns), packet->first_mono_ns),
			     packet->last_mono_ns);
	}
}

bool horizon_has_unread_request(const struct stream *stream)
{
	return stream->arrivals.count &&
	       arrivals_from(&stream->arrivals, stream->read_seq) >=
		       (stream->is_decrypted ? ALERT_BYTES_MAX + 1 : REQUEST_BYTES_MIN);
}

/* When a connection began that has yet to show its first request; or 0. */
static uint64_t opened_at(const struct conn *conn)
{
	if (conn->has_request || conn->stream.is_midway)
		return 0;
	return conn->syn_mono_ns ? conn->syn_mono_ns : conn->established_mono_ns;
}

/* A sender that falls silent has its request dated from the first byte, as a browser's is. */
static void hold_opening(struct search *search, const struct conn *conn)
{
	const struct opening *opening = conn->stream.opening;
	uint64_t ready_mono_ns = later(conn->established_mono_ns, conn->tls_mono_ns);
	uint64_t patience_ns = SILENCE_NS;

	if (conn->has_request || conn->closed_mono_ns)
		return;
	/* These records hold a request, and their plaintext has not been seen. */
	if (opening && opening->data_read_mono_ns && !conn->stream.parser &&
	    (conn->stream.is_midway || opening->preamble.has_application_data)) {
		hold(search, earlier(or_never(opened_at(conn)), opening->data_read_mono_ns),
		     conn->used_mono_ns);
		return;
	}
	if (opening && opening->has_read && !conn->tls_mono_ns)
		patience_ns = HANDSHAKE_MAX_NS;
	if (opened_at(conn) && !conn->left_mono_ns &&
	    search->now_mono_ns < ready_mono_ns + patience_ns)
		hold(search, opened_at(conn), later(ready_mono_ns, conn->used_mono_ns));
}

bool horizon_carries_no_requests(const struct conn *conn)
{
	const struct protocol *parser = conn->stream.parser;

	if (!parser)
		return false;
	return protocol_state(parser) == PROTOCOL_FOREIGN ||
	       (protocol_state(parser) == PROTOCOL_UPGRADED && !conn->offered_http2);
}

static void hold_conn(struct search *search, const struct conn *conn)
{
	const struct exchange *exchange;
	uint64_t idle_ns;

	if (conn->side != SIDE_EDGE)
		return;
	DL_FOREACH2(conn->exchanges, exchange, conn_next)
		if (exchange_is_pending(exchange) && stake_may_be_callback(exchange))
			hold(search, segments_arrival(exchange, &idle_ns),
			     exchange->life.since_mono_ns);
	if (conn->is_retired || horizon_carries_no_requests(conn))
		return;
	if (horizon_has_unread_request(&conn->stream))
		hold_packets(search, &conn->stream.arrivals, conn->stream.read_seq,
			     opened_at(conn));
	if (!conn->is_unseen)
		hold_opening(search, conn);
}

static void hold_flow(struct search *search, const struct early_flow *early)
{
	const struct arrivals *arrivals = &early->arrivals;

	if (early->is_traced && arrivals->count &&
	    arrivals_from(arrivals, arrivals->items[0].seq) >= REQUEST_BYTES_MIN)
		hold_packets(search, arrivals, arrivals->items[0].seq, 0);
}

static struct search begin_search(const struct follower *follower)
{
	return (struct search){.now_mono_ns = follower->model->now_mono_ns,
			       .since_mono_ns = follower->emitter->blind_mono_ns,
			       .oldest_mono_ns = UINT64_MAX};
}

uint64_t horizon_find(struct follower *follower)
{
	struct search search = begin_search(follower);
	const struct parcel *parcel = NULL;
	const struct conn *conn;

	MODEL_FOREACH_CONN(follower->model, conn)
	hold_conn(&search, conn);
	while ((parcel = shelf_next_callback(&follower->model->shelf, parcel)))
		hold(&search, parcel_docket(parcel)->arrived_mono_ns,
		     parcel_docket(parcel)->since_mono_ns);
	for (size_t i = 0; i < EARLY_FLOWS; i++)
		hold_flow(&search, &follower->early_flows[i]);
	if (search.is_stuck)
		emitter_note_blindness(follower->emitter);
	return search.oldest_mono_ns;
}

bool horizon_awaits_request(const struct model *model, const struct conn *conn)
{
	const struct stream *stream = &conn->stream;
	struct search search = {.now_mono_ns = model->now_mono_ns, .oldest_mono_ns = UINT64_MAX};

	if (conn->side != SIDE_EDGE || conn->is_retired || horizon_carries_no_requests(conn))
		return false;
	if (stream->arrivals.count &&
	    arrivals_from(&stream->arrivals, stream->read_seq) >= REQUEST_BYTES_MIN)
		return true;
	if (conn->is_unseen)
		return false;
	/* A look dates a handshake from its ClientHello, which may have come late. */
	if (stream->opening && !conn->has_request && !conn->tls_mono_ns &&
	    conn->hello_mono_ns + HANDSHAKE_MAX_NS > model->now_mono_ns && conn->hello_mono_ns)
		return true;
	hold_opening(&search, conn);
	return search.oldest_mono_ns != UINT64_MAX;
}

void horizon_forget_conn(struct follower *follower, const struct conn *conn)
{
	struct search search = begin_search(follower);

	/* A server need not read the rest of a body that it has answered. */
	if (conn->side != SIDE_EDGE || conn->stream.owes_body || horizon_carries_no_requests(conn))
		return;
	if (horizon_has_unread_request(&conn->stream))
		hold_packets(&search, &conn->stream.arrivals, conn->stream.read_seq, 0);
	hold_opening(&search, conn);
	if (search.oldest_mono_ns != UINT64_MAX)
		emitter_note_blindness(follower->emitter);
}

void horizon_forget_flow(struct follower *follower, const struct early_flow *early)
{
	struct search search = begin_search(follower);

	hold_flow(&search, early);
	if (search.oldest_mono_ns != UINT64_MAX)
		emitter_note_blindness(follower->emitter);
}

/* A client's frame is masked, and most are final. No request starts with two such bytes. */
static bool is_websocket_frame(const uint8_t *bytes, size_t length)
{
	return bytes && length >= 2 && bytes[0] & 0x80 && bytes[1] & 0x80;
}

static bool may_hide_request(const struct conn *conn, const struct io_event *event,
			     const uint8_t *bytes)
{
	const struct stream *stream = &conn->stream;
	const struct opening *opening = stream->opening;

	if (!stream->parser)
		return conn->is_unseen ||
		       (opening && !opening->is_bound &&
			opening->preamble.state != PREAMBLE_PLAIN &&
			(stream->is_midway || opening->preamble.has_application_data ||
			 opening->preamble.state == PREAMBLE_LOST));
	if (protocol_state(stream->parser) == PROTOCOL_SEARCHING)
		return (stream->is_midway || conn->has_request) &&
		       !is_websocket_frame(bytes, event->length);
	return protocol_state(stream->parser) == PROTOCOL_UPGRADED && conn->offered_http2;
}

void horizon_take_read(struct follower *follower, const struct conn *conn,
		       const struct io_event *event, const uint8_t *bytes)
{
	if (may_hide_request(conn, event, bytes))
		emitter_note_blindness(follower->emitter);
}
