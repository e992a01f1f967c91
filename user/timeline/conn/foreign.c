#include "timeline/conn/foreign.h"

#include "protocol/alert.h"
#include "timeline/join/ending.h"
#include "timeline/join/intake.h"
#include "timeline/join/opaque_tries.h"
#include "timeline/model/chain.h"
#include "timeline/model/lifetime.h"

/* A client's ChangeCipherSpec and Finished. A server may read them after the try has begun. */
#define LAST_FLIGHT_BYTES_MAX 96
/* An encrypted alert, with its header. */
#define ALERT_BYTES_MAX (TLS_HEADER_SIZE + TLS_ALERT_SIZE + TLS13_OVERHEAD + TLS13_JAVA_PADDING)

static struct exchange *current(const struct conn *conn)
{
	struct exchange *last = conn->exchanges ? conn->exchanges->conn_prev : NULL;

	return last && last->is_opaque && last->request.began.mono_ns == conn->stream.turn_mono_ns
		       ? last
		       : NULL;
}

static struct exchange *begin(const struct feed *feed)
{
	struct exchange *exchange = lifetime_new_exchange(feed->joiner->model, feed->conn);

	exchange->is_opaque = true;
	exchange->request.began = feed->stamp;
	feed->conn->stream.turn_mono_ns = feed->stamp.mono_ns;
	intake_opaque(feed->joiner, exchange);
	return exchange;
}

void foreign_take_upstream(const struct feed *feed, uint32_t length)
{
	struct conn *conn = feed->conn;
	struct exchange *sent = current(conn);

	if (!feed->is_request) {
		if (!sent)
			return;
		sent->answer.length += length;
		ending_opaque_answer(feed->joiner, sent, &feed->stamp);
		return;
	}
	if (!sent || sent->result) {
		bool is_first = !conn->has_request && conn->dialed_mono_ns;

		sent = opaque_tries_may_begin(conn,
					      is_first ? conn->dialed_mono_ns : feed->stamp.mono_ns)
			       ? begin(feed)
			       : NULL;
		conn->has_request = conn->has_exchange = true;
	}
	if (sent)
		sent->request.print.body.length += length;
	else
		conn->stream.turn_mono_ns = 0;
}

static void take_inner_read(const struct feed *feed, const struct conn *peer, uint32_t length)
{
	struct stream *stream = &feed->conn->stream;
	struct exchange *sent = peer && peer->exchanges ? peer->exchanges->conn_prev : NULL;

	if (!sent || !chain_awaits_callee(exchange_as_try(sent)) || sent->is_lost)
		return;
	stream->flight_bytes += length;
	if (sent->is_first && !sent->is_opaque && stream->flight_bytes <= LAST_FLIGHT_BYTES_MAX)
		return;
	if (current(feed->conn) && !current(feed->conn)->result)
		ending_lost(feed->joiner, current(feed->conn));
	begin(feed);
}

void foreign_take_inner(const struct feed *feed, uint32_t length)
{
	struct conn *conn = feed->conn;
	struct conn *peer = chain_peer(feed->joiner->model, conn);
	struct exchange *received = current(conn);

	if (peer)
		peer->has_opaque_peer = true;
	if (conn->closed_mono_ns)
		return;
	if (feed->is_request) {
		take_inner_read(feed, peer, length);
		return;
	}
	if (!received)
		return;
	const struct exchange *sent = received->caller ? &received->caller->exchange : NULL;
	bool is_tls = sent && !sent->is_opaque;

	if (is_tls && (length <= ALERT_BYTES_MAX || sent->result == HOP_ANSWERED))
		return;
	/* It may be a session ticket. The proxy can tell, so the try's end decides. */
	if (is_tls && sent->is_first)
		received->answer.latest = feed->stamp;
	else
		ending_opaque_answer(feed->joiner, received, &feed->stamp);
}
