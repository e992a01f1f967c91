#include "protocol/protocol.h"

#include <stdlib.h>

#include "protocol/parser.h"

/* HTTP/2 comes first: its preface also reads as an HTTP/1 request line. */
static const struct framing *const framings[] = {&http2_framing, &http1_framing, &fastcgi_framing};

struct protocol *protocol_new(const struct protocol_sink *sink, void *context, bool midway)
{
	/* glibc's calloc bypasses the per-thread cache, and a proxy connects for each request. */
	struct protocol *protocol = malloc(sizeof(*protocol));

	if (protocol)
		*protocol = (struct protocol){
			.sink = sink, .context = context, .at_first_byte = !midway};
	return protocol;
}

void protocol_free(struct protocol *protocol)
{
	if (!protocol)
		return;
	if (protocol->framing)
		protocol->framing->forget(protocol);
	exchanges_clear(&protocol->open);
	free(protocol);
}

void parser_refuse(struct protocol *protocol, uint32_t stream, uint64_t offset)
{
	void *handle = protocol->sink->request_begin(protocol->context, stream, offset);

	if (handle)
		protocol->sink->aborted(handle, PROTOCOL_FRAMING_LOST);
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
		protocol->sink->request_body(exchange->handle, data, length);
	else if (direction == PROTOCOL_RESPONSES && exchange->has_final_status &&
		 !exchange->answered_early)
		protocol->sink->response_body(exchange->handle, data, length);
}

void parser_end_request(struct protocol *protocol, struct open_exchange *exchange, uint64_t offset)
{
	if (!exchange || exchange->request_ended)
		return;
	exchange->request_ended = true;
	if (exchange->handle)
		protocol->sink->request_end(exchange->handle, offset);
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
		protocol->sink->response_head(exchange->handle, status, compressed);
}

void parser_end_response(struct protocol *protocol, struct open_exchange *exchange)
{
	if (!exchange || exchange->answered_early)
		return;
	parser_status(protocol, exchange, 0, false);

	void *handle = exchanges_remove(&protocol->open, exchange);

	if (handle)
		protocol->sink->response_end(handle);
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
	protocol->sink->response_early(exchange->handle);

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
		protocol->sink->aborted(handle, why);
}

static bool is_ignored(const struct protocol *protocol)
{
	return protocol->state == PROTOCOL_UPGRADED || protocol->state == PROTOCOL_FOREIGN;
}

void protocol_lose(struct protocol *protocol)
{
	while (protocol->open.count)
		parser_abort(protocol, exchanges_at(&protocol->open, 0), PROTOCOL_FRAMING_LOST);
	if (protocol->framing)
		protocol->framing->forget(protocol);
	if (!is_ignored(protocol))
		protocol->state = PROTOCOL_SEARCHING;
	protocol->at_first_byte = false;
	protocol->held_length = 0;
}

static void follow(struct protocol *protocol, enum protocol_direction direction, struct input input)
{
	/* While requests are being searched for, the open ones can still be answered. */
	while (input.length && (protocol->state == PROTOCOL_FOLLOWING ||
				(direction == PROTOCOL_RESPONSES && protocol->open.count)))
		if (!protocol->framing->step(protocol, direction, &input))
			protocol_lose(protocol);
}

static enum opening recognise(const uint8_t *data, size_t length, bool first,
			      const struct framing **framing)
{
	for (size_t i = 0; i < sizeof(framings) / sizeof(framings[0]); i++) {
		enum opening opening = framings[i]->opens(data, length, first);

		if (opening == OPENING_YES || (opening == OPENING_MAYBE && length < OPENING_MAX)) {
			*framing = framings[i];
			return opening;
		}
	}
	return OPENING_NO;
}

static void start(struct protocol *protocol, const struct framing *framing)
{
	bool first = protocol->at_first_byte;

	if (protocol->framing && protocol->framing != framing) {
		protocol_lose(protocol);
		memset(protocol->framing_state, 0, sizeof(protocol->framing_state));
	}
	protocol->framing = framing;
	protocol->state = PROTOCOL_FOLLOWING;
	protocol->at_first_byte = false;
	framing->start(protocol, first);
}

static void search(struct protocol *protocol, struct input input)
{
	const struct framing *framing = NULL;
	enum opening opening = OPENING_NO;
	size_t held = protocol->held_length;
	uint8_t joined[OPENING_MAX];

	protocol->held_length = 0;
	if (!input.data) {
		protocol->at_first_byte = false;
		return;
	}
	if (held) {
		size_t added =
			input.length < OPENING_MAX - held ? input.length : OPENING_MAX - held;

		memcpy(joined, protocol->held, held);
		memcpy(joined + held, input.data, added);
		opening = recognise(joined, held + added, protocol->at_first_byte, &framing);
	}
	if (opening == OPENING_NO && !(held && protocol->at_first_byte)) {
		held = 0;
		opening = recognise(input.data, input.length, protocol->at_first_byte, &framing);
	}

	if (opening == OPENING_YES) {
		start(protocol, framing);
		follow(protocol, PROTOCOL_REQUESTS,
		       (struct input){joined, held, input.offset - held});
		follow(protocol, PROTOCOL_REQUESTS, input);
	} else if (opening == OPENING_MAYBE) {
		memcpy(protocol->held + held, input.data, input.length);
		protocol->held_length = held + input.length;
	} else if (protocol->at_first_byte) {
		protocol->state = PROTOCOL_FOREIGN;
	}
}

void protocol_feed(struct protocol *protocol, enum protocol_direction direction,
		   const uint8_t *data, size_t length)
{
	struct input input = {data, length, protocol->fed[direction]};

	protocol->fed[direction] += length;
	if (!length || is_ignored(protocol))
		return;
	if (direction == PROTOCOL_REQUESTS && protocol->state == PROTOCOL_SEARCHING)
		search(protocol, input);
	else
		follow(protocol, direction, input);
}

void protocol_close(struct protocol *protocol)
{
	if (protocol->open.count && protocol->framing->ends_at_close &&
	    protocol->framing->ends_at_close(protocol)) {
		parser_end_response(protocol, exchanges_at(&protocol->open, 0));
		protocol->framing->forget(protocol);
		protocol->state = PROTOCOL_SEARCHING;
	}
}

bool protocol_answer_is_adrift(const struct protocol *protocol)
{
	return protocol->framing && protocol->framing->answer_is_adrift &&
	       protocol->framing->answer_is_adrift(protocol);
}

uint64_t protocol_skippable(const struct protocol *protocol, enum protocol_direction direction)
{
	if (is_ignored(protocol))
		return UINT64_MAX;
	return protocol->framing ? protocol->framing->skippable(protocol, direction) : 0;
}

enum protocol_state protocol_state(const struct protocol *protocol)
{
	return protocol->state;
}

size_t protocol_memory(const struct protocol *protocol)
{
	return sizeof(*protocol) + protocol->open.capacity * sizeof(struct open_exchange) +
	       (protocol->framing ? protocol->framing->memory(protocol) : 0);
}
