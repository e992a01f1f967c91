#include "timeline/model/weight.h"

#include <malloc.h>

/* provider/ does not tell what a reading holds, so that is estimated, on the high side. */
#define READING_BYTES (sizeof(struct provider_facts) + 136)
#define READING_FIRST_BYTES 2048
#define READING_HEADERS_BYTES 4096

size_t weight_at(const void *block)
{
	return block ? weight_of_block(malloc_usable_size((void *)block)) : 0;
}

size_t weight_of_conn(const struct conn *conn)
{
	const struct stream *stream = &conn->stream;
	size_t bytes = weight_of_block(sizeof(*conn)) + weight_at(stream->opening) +
		       weight_at(stream->cipher);

	if (stream->parser)
		bytes += weight_of_block(protocol_memory(stream->parser));
	if (stream->arrivals.capacity)
		bytes += weight_of_block(stream->arrivals.capacity * sizeof(struct arrival));
	if (conn->path)
		bytes += weight_of_block(CONN_PATH_BYTES);
	if (conn->wire)
		bytes += weight_of_block(sizeof(*conn->wire));
	if (conn->side == SIDE_EDGE && (stream->arrivals.count || stream->opening))
		bytes += WEIGHT_OF_GLIMPSE;
	return bytes;
}

/* A reading's buffer doubles as it fills, and is freed once the body is too long to be kept. */
static size_t weight_of_body(const struct edge *edge)
{
	const struct request *request = &edge->exchange->request;
	uint64_t length = request->print.body.length;

	if (length > PROVIDER_BODY_MAX && !request->is_undecoded)
		return 0;
	length += earlier(edge->header_bytes, READING_HEADERS_BYTES);
	if (length <= READING_FIRST_BYTES)
		return length ? READING_FIRST_BYTES : 0;
	return earlier(2 * length, READING_HEADERS_BYTES + PROVIDER_BODY_MAX);
}

static struct weight weight_of_edge(const struct edge *edge)
{
	const struct exchange *exchange = edge->exchange;
	struct weight weight = {WEIGHT_OF_GLIMPSE, 0};

	if (!edge->reading) {
		weight.bytes += edge->facts ? weight_of_block(sizeof(*edge->facts)) : 0;
		return weight;
	}
	if (!edge->facts && !edge->is_body_cut)
		weight.body_bytes = weight_of_body(edge);
	weight.bytes += READING_BYTES + weight.body_bytes;
	if (exchange->answer.length && (!edge->facts || edge->facts->provider))
		weight.bytes += exchange->answer.length <= READING_FIRST_BYTES
					? READING_FIRST_BYTES
					: 2 * PROVIDER_ANSWER_MAX;
	return weight;
}

struct weight weight_of_exchange(const struct exchange *exchange)
{
	const struct request *request = &exchange->request;
	const struct upstream_try *upstream = exchange_as_try(exchange);
	const struct app_request *app = exchange_at_app(exchange);
	struct weight weight = exchange->edge ? weight_of_edge(exchange->edge) : (struct weight){0};

	weight.bytes += weight_of_block(exchange->life.block_size);
	if (request->path && request->path != request->short_path)
		weight.bytes += weight_of_block(request->path_length);
	if (upstream && upstream->reading)
		weight.bytes += READING_BYTES + READING_HEADERS_BYTES;
	if (app)
		weight.bytes += weight_at(app->waits) + weight_at(app->calls);
	return weight;
}
