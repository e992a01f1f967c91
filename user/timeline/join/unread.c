#include "timeline/join/unread.h"

#include "timeline/emit/counts.h"
#include "timeline/join/ending.h"
#include "timeline/join/pending.h"
#include "timeline/model/lifetime.h"

/* Bytes that have waited less than this may be about to be read. */
#define UNREAD_MIN_NS (250 * MS_NS)

uint64_t unread_since(const struct model *model, const struct conn *conn)
{
	const struct stream *stream = &conn->stream;
	uint64_t mono_ns = arrivals_of_byte(&stream->arrivals, stream->read_seq);

	if (conn->side != SIDE_EDGE || conn->is_written_off || conn->is_unseen ||
	    stream->owes_body ||
	    arrivals_from(&stream->arrivals, stream->read_seq) < REQUEST_BYTES_MIN)
		return 0;
	/* A read that was lost, or made through io_uring, would look the same. */
	if (model->options.reads_are_unseen || mono_ns + DOUBT_NS <= model->doubt_until_mono_ns)
		return 0;
	if (stream->parser && protocol_state(stream->parser) != PROTOCOL_FOLLOWING)
		return 0;
	/* Under TLS that cannot be read, these may be a body that the answer did not wait for. */
	if (stream->cipher && conn->exchanges &&
	    mono_ns < conn->exchanges->conn_prev->answer.began_mono_ns)
		return 0;
	/* A pipelined request is only waiting its turn. */
	return conn->exchanges && !conn->exchanges->conn_prev->result ? 0 : mono_ns;
}

static void write_off(struct joiner *joiner, struct conn *conn, uint64_t since_mono_ns)
{
	struct exchange *exchange = lifetime_new_exchange(joiner->model, conn);

	conn->is_written_off = true;
	exchange->request.first_byte_mono_ns = since_mono_ns;
	if (conn->closed_mono_ns) {
		exchange->result = HOP_CLOSED;
		exchange->ended_mono_ns = conn->closed_mono_ns;
	}
	/* Its path is unknown, so --path can neither report it nor pass over it. */
	if (joiner->model->options.path_count) {
		counts_lost(joiner->emitter, 1);
		return;
	}
	pending_open(joiner, exchange->edge);
	ending_conclude(joiner, exchange);
}

void unread_write(struct joiner *joiner, struct conn *conn)
{
	uint64_t since_mono_ns = unread_since(joiner->model, conn);
	uint64_t until_mono_ns = earlier(joiner->model->now_mono_ns, or_never(conn->left_mono_ns));

	if (since_mono_ns && until_mono_ns >= since_mono_ns + UNREAD_MIN_NS)
		write_off(joiner, conn, since_mono_ns);
}

void unread_write_all(struct joiner *joiner, uint64_t waited_ns)
{
	const struct model *model = joiner->model;
	struct conn *conn;

	MODEL_FOREACH_CONN(model, conn)
	if (!conn->is_retired && conn->stream.arrivals.count &&
	    unread_since(model, conn) + waited_ns <= model->now_mono_ns)
		unread_write(joiner, conn);
}
