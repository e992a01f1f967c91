/*
 * The uwsgi protocol. A request is a header, CGI variables, and then its body as it is. The answer
 * is an HTTP/1 response or a CGI one, and the app closes the connection after it.
 */
#include "protocol/cgi.h"

#define HEADER_SIZE 4
#define LENGTH_SIZE 2

enum part {
	HEADER,
	NAME_LENGTH,
	NAME,
	VALUE_LENGTH,
	VALUE,
	BODY,
	ENDED
};

struct uwsgi {
	struct head *head; /* of the request */
	enum part part;
	uint8_t number[HEADER_SIZE], number_length;
	uint16_t variables_left;
	uint64_t left; /* of the name, the value or the body */
	struct cgi_answer answer;
	int64_t answer_left; /* -1 where it ends at the close */
};

_Static_assert(sizeof(struct uwsgi) <= FRAMING_STATE_SIZE, "FRAMING_STATE_SIZE is too small");

static struct uwsgi *state_of(const struct protocol *protocol)
{
	return (struct uwsgi *)protocol->framing_state;
}

/* NULL once the request has been answered. */
static struct open_exchange *exchange_of(struct protocol *protocol)
{
	return protocol->open.count ? exchanges_at(&protocol->open, 0) : NULL;
}

static void *handle_of(struct protocol *protocol)
{
	return protocol->open.count ? exchange_of(protocol)->handle : NULL;
}

static enum opening opens(const uint8_t *data, size_t length, bool first)
{
	(void)first;
	if (data[0] > UWSGI_MODIFIER_MAX || (length >= HEADER_SIZE && data[3]))
		return OPENING_NO;
	return opening_by(uwsgi_starts, UWSGI_START_BYTES, data, length);
}

static uint16_t little_endian(const uint8_t *bytes)
{
	return bytes[0] | bytes[1] << 8;
}

/* A persistent socket, which uWSGI offers, carries another request once both sides are done. */
static void search_when_done(struct protocol *protocol)
{
	if (state_of(protocol)->part == ENDED && !protocol->open.count)
		protocol->state = PROTOCOL_SEARCHING;
}

static void end_body(struct protocol *protocol, uint64_t offset)
{
	state_of(protocol)->part = ENDED;
	parser_end_request(protocol, exchange_of(protocol), offset);
	search_when_done(protocol);
}

static void end_variables(struct protocol *protocol, uint64_t offset)
{
	struct uwsgi *uwsgi = state_of(protocol);

	if (protocol->open.count)
		exchange_of(protocol)->is_head = head_method_is(uwsgi->head, "HEAD");
	parser_head(protocol, uwsgi->head, "uwsgi", handle_of(protocol));
	uwsgi->left = uwsgi->head->content_length > 0 ? uwsgi->head->content_length : 0;
	uwsgi->part = BODY;
	head_release(&uwsgi->head);
	if (!uwsgi->left)
		end_body(protocol, offset);
}

/* Takes some of a name or a value, or of the length before it. Returns whether that is whole. */
static bool read_part(struct uwsgi *uwsgi, struct input *input)
{
	if (uwsgi->part == NAME_LENGTH || uwsgi->part == VALUE_LENGTH) {
		if (!input_gather(input, uwsgi->number, &uwsgi->number_length, LENGTH_SIZE))
			return false;
		uwsgi->left = little_endian(uwsgi->number);
		uwsgi->number_length = 0;
		uwsgi->part++;
	}

	struct input text = input_take(input, uwsgi->left);

	(uwsgi->part == NAME ? head_add_name : head_add_value)(uwsgi->head, text.data, text.length);
	uwsgi->left -= text.length;
	return !uwsgi->left;
}

/* A variable that overruns the packet is left out, and the body starts where the size says. */
static void read_variables(struct protocol *protocol, struct input input)
{
	struct uwsgi *uwsgi = state_of(protocol);

	uwsgi->variables_left -= input.length;
	while (input.length) {
		if (!read_part(uwsgi, &input))
			continue;
		if (uwsgi->part == VALUE)
			cgi_variable(protocol, uwsgi->head, handle_of(protocol));
		uwsgi->part = uwsgi->part == NAME ? VALUE_LENGTH : NAME_LENGTH;
	}
	if (!uwsgi->variables_left)
		end_variables(protocol, input.offset);
}

static bool read_header(struct protocol *protocol, struct input *input)
{
	struct uwsgi *uwsgi = state_of(protocol);

	if (!input_gather(input, uwsgi->number, &uwsgi->number_length, HEADER_SIZE))
		return true;
	uwsgi->variables_left = little_endian(uwsgi->number + 1);
	uwsgi->number_length = 0;
	uwsgi->part = NAME_LENGTH;
	parser_begin(protocol, 0, input->offset - HEADER_SIZE);
	uwsgi->head = head_acquire();
	return uwsgi->head != NULL;
}

static bool step_requests(struct protocol *protocol, struct input *input)
{
	struct uwsgi *uwsgi = state_of(protocol);

	if (uwsgi->part == ENDED) {
		input_take(input, input->length);
	} else if (uwsgi->part == BODY) {
		struct input body = input_take(input, uwsgi->left);

		parser_body(protocol, exchange_of(protocol), PROTOCOL_REQUESTS, body.data,
			    body.length);
		uwsgi->left -= body.length;
		if (!uwsgi->left)
			end_body(protocol, input->offset);
	} else if (!input->data) {
		return false;
	} else if (uwsgi->part == HEADER) {
		return read_header(protocol, input);
	} else {
		read_variables(protocol, input_take(input, uwsgi->variables_left));
	}
	return true;
}

static bool step_responses(struct protocol *protocol, struct input *input)
{
	struct uwsgi *uwsgi = state_of(protocol);
	struct cgi_answer *answer = &uwsgi->answer;
	struct open_exchange *exchange = exchange_of(protocol);

	if (!exchange) {
		input_take(input, input->length);
		return true;
	}
	if (!exchange->has_final_status) {
		if (!cgi_read_answer_head(protocol, exchange, answer, input))
			return false;
		if (!exchange->has_final_status)
			return true;
		uwsgi->answer_left =
			answer_length(exchange, answer->status, answer->content_length);
	}

	struct input body = input_take(input, uwsgi->answer_left);

	parser_body(protocol, exchange, PROTOCOL_RESPONSES, body.data, body.length);
	if (uwsgi->answer_left > 0)
		uwsgi->answer_left -= (int64_t)body.length;
	if (uwsgi->answer_left)
		return true;
	parser_end_response(protocol, exchange);
	search_when_done(protocol);
	if (answer->status == 101)
		protocol->state = PROTOCOL_UPGRADED;
	return answer->status != 101;
}

static bool step(struct protocol *protocol, enum protocol_direction direction, struct input *input)
{
	return direction == PROTOCOL_REQUESTS ? step_requests(protocol, input)
					      : step_responses(protocol, input);
}

static uint64_t skippable(const struct protocol *protocol, enum protocol_direction direction)
{
	const struct uwsgi *uwsgi = state_of(protocol);

	if (direction == PROTOCOL_RESPONSES)
		return uwsgi->answer_left;
	return uwsgi->part == BODY ? uwsgi->left : 0;
}

static void forget(struct protocol *protocol)
{
	struct uwsgi *uwsgi = state_of(protocol);

	head_release(&uwsgi->head);
	cgi_forget_answer(&uwsgi->answer);
	*uwsgi = (struct uwsgi){0};
}

static void start(struct protocol *protocol, bool first)
{
	(void)first;
	forget(protocol);
}

static size_t memory(const struct protocol *protocol)
{
	const struct uwsgi *uwsgi = state_of(protocol);

	return (!!uwsgi->head + !!uwsgi->answer.head) * sizeof(struct head);
}

static bool ends_at_close(const struct protocol *protocol)
{
	return state_of(protocol)->answer_left < 0;
}

const struct framing uwsgi_framing = {
	.opens = opens,
	.start = start,
	.step = step,
	.skippable = skippable,
	.forget = forget,
	.memory = memory,
	.ends_at_close = ends_at_close,
};
