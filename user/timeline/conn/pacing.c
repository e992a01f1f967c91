#include "timeline/conn/pacing.h"

#include "timeline/conn/feed.h"
#include "timeline/join/dials.h"

void pacing_ping(void *context, enum protocol_direction direction)
{
	const struct feed *feed = context;
	struct conn *conn = feed->conn;

	if (direction == PROTOCOL_RESPONSES) {
		conn->ping.answered_mono_ns = feed->stamp.mono_ns;
		return;
	}
	uint64_t came_mono_ns =
		conn->side == SIDE_EDGE ? arrivals_of_byte(&conn->stream.arrivals, feed->seq) : 0;

	conn->ping = (struct ping){.sent_mono_ns = came_mono_ns ?: feed->stamp.mono_ns};
	if (conn->side == SIDE_UPSTREAM)
		dials_renew(feed->joiner, conn, feed->stamp.mono_ns);
}

void pacing_begin(struct exchange *exchange)
{
	struct conn *conn = exchange->conn;

	if (conn->ping.sent_mono_ns && conn->ping.answered_mono_ns)
		exchange->request.ping = conn->ping;
	conn->ping = (struct ping){0};
}

void pacing_body_wanted(void *context, void *handle, bool is_wanted)
{
	const struct feed *feed = context;
	struct exchange *exchange = handle;
	struct edge *edge = exchange->edge;

	if (!edge)
		return;
	if (!is_wanted) {
		uint64_t came_mono_ns =
			arrivals_through_byte(&feed->conn->stream.arrivals, feed->last_seq);

		edge->unasked_mono_ns = later(earlier(or_never(came_mono_ns), feed->stamp.mono_ns),
					      exchange->request.began.mono_ns);
	} else if (edge->unasked_mono_ns) {
		edge->unasked_ns +=
			feed->stamp.mono_ns - earlier(edge->unasked_mono_ns, feed->stamp.mono_ns);
		edge->unasked_mono_ns = 0;
	}
}
