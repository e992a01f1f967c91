#include "timeline/conn/messages.h"

#include "timeline/conn/pacing.h"
#include "timeline/emit/counts.h"
#include "timeline/join/ending.h"
#include "timeline/join/identity.h"
#include "timeline/join/intake.h"
#include "timeline/join/roles.h"
#include "timeline/join/stake.h"
#include "timeline/model/lifetime.h"

static void leave_parser(struct joiner *joiner, struct exchange *exchange)
{
	exchange->is_in_parser = false;
	lifetime_review(joiner->model, exchange);
}

/* NULL unless the provider's fields are being looked for in this exchange. */
static struct provider_reading *reading_of(const struct exchange *exchange)
{
	return exchange->edge ? exchange->edge->reading : NULL;
}

/* The same for its headers, which a try may have to lend. */
static struct provider_reading *header_reading_of(const struct exchange *exchange)
{
	const struct upstream_try *upstream = exchange_as_try(exchange);

	return upstream ? upstream->reading : reading_of(exchange);
}

static void *request_begin(void *context, uint32_t stream_id, uint64_t first_offset)
{
	const struct feed *feed = context;
	struct stream *stream = &feed->conn->stream;
	struct exchange *exchange = lifetime_new_exchange(feed->joiner->model, feed->conn);
	struct request *request = &exchange->request;

	exchange->is_in_parser = true;
	stream->owes_body = true;
	request->stream = stream_id;
	request->offset = feed->offset + (first_offset - feed->fed);
	if (exchange->is_first && !first_offset) {
		request->began = stream->first_read;
		request->first_byte_mono_ns = stream->first_byte_mono_ns;
	} else {
		request->began = feed->stamp;
		request->began.mono_ns = feed->read_mono_ns;
		request->first_byte_mono_ns = arrivals_of_byte(
			&stream->arrivals, feed_seq(feed, first_offset, feed->seq));
	}
	pacing_begin(exchange);
	intake_begin(feed->joiner, exchange);
	return exchange;
}

static void note_edge_header(struct exchange *exchange, const char *name, size_t name_length,
			     const char *value, size_t value_length)
{
	exchange->edge->header_bytes =
		earlier(exchange->edge->header_bytes + name_length + value_length, UINT16_MAX);
	if (name_length == 7 && !memcmp(name, "upgrade", 7))
		exchange->conn->offered_http2 = memmem(value, value_length, "h2c", 3);
}

static void request_header(void *context, void *handle, const char *name, size_t name_length,
			   const char *value, size_t value_length)
{
	struct exchange *exchange = handle;

	if (exchange->role != EXCHANGE_AT_APP || exchange->may_be_proxys)
		fingerprint_header(&exchange->request.print, name, name_length, value,
				   value_length);
	/* Node's fetch sends Sec-Fetch-Mode as browsers do, but not Sec-Fetch-Site. */
	if (name_length == 14 && !memcmp(name, "sec-fetch-site", 14)) {
		exchange->request.is_from_browser = true;
		if (header_reading_of(exchange))
			provider_give_way(header_reading_of(exchange));
	}
	if (exchange->edge)
		note_edge_header(exchange, name, name_length, value, value_length);
	if (!header_reading_of(exchange))
		return;
	provider_header(header_reading_of(exchange), name, name_length, value, value_length);
	lifetime_review(((const struct feed *)context)->joiner->model, exchange);
}

static void request_head(void *context, void *handle, const struct protocol_head *head)
{
	const struct feed *feed = context;
	struct exchange *exchange = handle;
	struct request *request = &exchange->request;

	if (request->has_head)
		return;
	request->has_head = true;
	request->last_read_mono_ns = feed->stamp.mono_ns;
	request->protocol = head->protocol;
	request->is_undecoded = head->is_undecoded;
	request->expects_continue = head->expects_continue;
	fingerprint_head(&request->print, head, feed->joiner->model->options.run_id);
	if (exchange->role != EXCHANGE_TRY || header_reading_of(exchange))
		lifetime_keep_path(exchange, head->path, head->path_length);
	intake_head(feed->joiner, exchange, feed->stamp.thread);
	lifetime_review(feed->joiner->model, exchange);
}

static void request_body(void *context, void *handle, const uint8_t *data, size_t length)
{
	struct joiner *joiner = ((const struct feed *)context)->joiner;
	struct exchange *exchange = handle;

	fingerprint_body(&exchange->request.print, intake_needs_hash(exchange) ? data : NULL,
			 length);
	if (!reading_of(exchange) || exchange->edge->facts)
		return;
	identity_spare_body(joiner, exchange->edge);
	provider_body(reading_of(exchange), data, length);
	lifetime_review(joiner->model, exchange);
}

static void request_end(void *context, void *handle, uint64_t last_offset)
{
	const struct feed *feed = context;
	struct stream *stream = &feed->conn->stream;
	struct exchange *exchange = handle;
	uint64_t arrived_mono_ns = arrivals_through_byte(
		&stream->arrivals, feed_seq(feed, last_offset - 1, feed->last_seq));

	stream->owes_body = false;
	exchange->request.last_read_mono_ns = feed->stamp.mono_ns;
	exchange->request.last_byte_mono_ns =
		earlier(or_never(arrived_mono_ns), feed->stamp.mono_ns);
	if (exchange->request.has_head) {
		fingerprint_end(&exchange->request.print);
		intake_body(feed->joiner, exchange);
		lifetime_review(feed->joiner->model, exchange);
	}
	if (exchange->answer.is_early) {
		ending_body_after_answer(feed->joiner, exchange);
		leave_parser(feed->joiner, exchange);
	}
}

/* A try's answer counts from when it reached the kernel, however late the proxy read it. */
static void stamp_answer(const struct feed *feed, struct exchange *exchange)
{
	if (!feed->stamp.mono_ns || feed->is_request)
		return;
	exchange->answer.latest = feed->stamp;
	if (exchange->role == EXCHANGE_TRY) {
		uint64_t arrived_mono_ns =
			arrivals_through_byte(&feed->conn->stream.arrivals, feed->last_seq);

		if (arrived_mono_ns > exchange->request.began.mono_ns)
			exchange->answer.latest.mono_ns = arrived_mono_ns;
	}
}

static void response_head(void *context, void *handle, int status, bool compressed)
{
	const struct feed *feed = context;
	struct exchange *exchange = handle;
	struct request *request = &exchange->request;

	if (status == 100 && !request->continued_mono_ns && !request->last_byte_mono_ns)
		request->continued_mono_ns = feed->stamp.mono_ns;
	if (status >= 100 && status < 200 && status != 101)
		return;
	exchange->answer.status = status ? status : STATUS_UNKNOWN;
	exchange->answer.is_compressed = compressed;
	exchange->answer.began_mono_ns = feed->stamp.mono_ns;
	stamp_answer(feed, exchange);
	roles_answer_begins(feed->joiner, exchange);
}

static void response_body(void *context, void *handle, const uint8_t *data, size_t length)
{
	struct exchange *exchange = handle;

	exchange->answer.length += length;
	stamp_answer(context, exchange);
	if (!reading_of(exchange))
		return;
	provider_response_body(reading_of(exchange), data, length);
	lifetime_review(((const struct feed *)context)->joiner->model, exchange);
}

static void response_end(void *context, void *handle)
{
	const struct feed *feed = context;

	stamp_answer(feed, handle);
	ending_answered(feed->joiner, handle);
	leave_parser(feed->joiner, handle);
}

static void response_early(void *context, void *handle)
{
	const struct feed *feed = context;
	struct exchange *exchange = handle;

	exchange->answer.is_early = true;
	stamp_answer(feed, exchange);
	ending_answered(feed->joiner, exchange);
}

static void aborted(void *context, void *handle, enum protocol_abort why)
{
	struct joiner *joiner = ((const struct feed *)context)->joiner;
	struct exchange *exchange = handle;

	/* Its callback still gets a record, but without this hop, and that is a loss too. */
	if (why == PROTOCOL_FRAMING_LOST && !exchange->result &&
	    (exchange->caller ||
	     (exchange->role == EXCHANGE_TRY && exchange_as_try(exchange)->source)) &&
	    stake_counts(joiner->model, exchange))
		counts_lost(joiner->emitter, 1);
	if (exchange->answer.is_early)
		ending_body_after_answer(joiner, exchange);
	else if (why == PROTOCOL_FRAMING_LOST)
		ending_lost(joiner, exchange);
	else
		ending_reset(joiner, exchange, why == PROTOCOL_RESET_BY_CLIENT);
	leave_parser(joiner, exchange);
}

const struct protocol_sink messages_sink = {
	.request_begin = request_begin,
	.request_header = request_header,
	.request_head = request_head,
	.request_body = request_body,
	.request_end = request_end,
	.response_head = response_head,
	.response_body = response_body,
	.response_end = response_end,
	.response_early = response_early,
	.aborted = aborted,
	.body_wanted = pacing_body_wanted,
	.ping = pacing_ping,
};

void messages_abandon(struct joiner *joiner, struct conn *conn)
{
	struct exchange *exchange;

	DL_FOREACH2(conn->exchanges, exchange, conn_next) {
		if (exchange->is_in_parser && !exchange->result)
			ending_lost(joiner, exchange);
		leave_parser(joiner, exchange);
		ending_conclude(joiner, exchange);
	}
}

static void *unless_same(void *exchange, void *handle)
{
	return handle == exchange ? NULL : handle;
}

void messages_let_go(struct joiner *joiner, struct exchange *exchange)
{
	struct protocol *parser = exchange->conn->stream.parser;

	if (!exchange->is_in_parser || !parser)
		return;
	protocol_replace_handles(parser, unless_same, exchange);
	leave_parser(joiner, exchange);
}
