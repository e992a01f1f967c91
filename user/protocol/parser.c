#include "protocol/parser.h"

void parser_refuse(struct protocol *protocol, uint32_t stream, uint64_t offset)
{
	void *handle = protocol->sink->request_begin(protocol->context, stream, offset);

	if (handle)
		protocol->sink->aborted(protocol->context, handle, PROTOCOL_FRAMING_LOST);
}

struct open_exchange *parser_begin(struct protocol *protocol, uint32_t stream, uint64_t offset)
{
	struct open_exchange *exchange = exchanges_add(&protocol->open);

	if (!exchange) {
		parser_refuse(protocol, stream, offset);
		return NULL;
	}
	exchange->stream = stream;
	exchange->handle = protocol->sink->request_begin(protocol->context, stream, offset);
	return exchange;
}

void parser_body(struct protocol *protocol, struct open_exchange *exchange,
		 enum protocol_direction direction, const uint8_t *data, size_t length)
{
	if (!exchange || !exchange->handle || !length)
		return;
	if (direction == PROTOCOL_REQUESTS && !exchange->request_ended)
		protocol->sink->request_body(protocol->context, exchange->handle, data, length);
	else if (direction == PROTOCOL_RESPONSES && exchange->has_final_status &&
		 !exchange->answered_early)
		protocol->sink->response_body(protocol->context, exchange->handle, data, length);
}

void parser_ping(struct protocol *protocol, enum protocol_direction direction)
{
	if (protocol->sink->ping)
		protocol->sink->ping(protocol->context, direction);
}

void parser_body_wanted(struct protocol *protocol, struct open_exchange *exchange, bool is_wanted)
{
	if (exchange && exchange->handle && !exchange->request_ended && protocol->sink->body_wanted)
		protocol->sink->body_wanted(protocol->context, exchange->handle, is_wanted);
}

void parser_end_request(struct protocol *protocol, struct open_exchange *exchange, uint64_t offset)
{
	if (!exchange || exchange->request_ended)
		return;
	exchange->request_ended = true;
	if (exchange->handle)
		protocol->sink->request_end(protocol->context, exchange->handle, offset);
	if (exchange->answered_early)
		exchanges_remove(&protocol->open, exchange);
}

void parser_status(struct protocol *protocol, struct open_exchange *exchange, int status,
		   bool compressed)
{
	if (!exchange || exchange->has_final_status)
		return;
	if (status < 100 || status > 999)
		status = 0;
	exchange->has_final_status = status / 100 != 1 || status == 101;
	if (exchange->handle)
		protocol->sink->response_head(protocol->context, exchange->handle, status,
					      compressed);
}

void parser_end_response(struct protocol *protocol, struct open_exchange *exchange)
{
	if (!exchange || exchange->answered_early)
		return;
	parser_status(protocol, exchange, 0, false);

	void *handle = exchanges_remove(&protocol->open, exchange);

	if (handle)
		protocol->sink->response_end(protocol->context, handle);
}

void parser_end_response_early(struct protocol *protocol, struct open_exchange *exchange)
{
	if (!exchange || exchange->answered_early || !exchange->handle ||
	    !protocol->sink->response_early) {
		parser_end_response(protocol, exchange);
		return;
	}
	parser_status(protocol, exchange, 0, false);
	exchange->answered_early = true;
	protocol->sink->response_early(protocol->context, exchange->handle);

	size_t early = 0;

	for (size_t i = protocol->open.count; i-- > 0;) {
		exchange = exchanges_at(&protocol->open, i);
		if (exchange->answered_early && ++early > PROTOCOL_EARLY_MAX)
			parser_abort(protocol, exchange, PROTOCOL_FRAMING_LOST);
	}
}

void parser_abort(struct protocol *protocol, struct open_exchange *exchange,
		  enum protocol_abort why)
{
	void *handle = exchange ? exchanges_remove(&protocol->open, exchange) : NULL;

	if (handle)
		protocol->sink->aborted(protocol->context, handle, why);
}
