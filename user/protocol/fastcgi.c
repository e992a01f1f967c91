/* FastCGI, one request at a time on a connection, which is all that PHP-FPM and nginx do. */
#include "protocol/cgi.h"

#define RECORD_HEADER_SIZE 8
#define FASTCGI_VERSION 1

enum record_kind {
	BEGIN_REQUEST = 1,
	ABORT_REQUEST = 2,
	END_REQUEST = 3,
	PARAMS = 4,
	STDIN = 5,
	STDOUT = 6,
	GET_VALUES = 9,
	GET_VALUES_RESULT = 10,
	LAST_KIND = 11,
};

struct side {
	uint32_t content_left, padding_left;
	uint16_t request_id;
	uint8_t kind;
	uint8_t header[RECORD_HEADER_SIZE], header_length;
};

/* A name-value pair can straddle records. */
struct pair {
	uint8_t lengths[8], lengths_used;
	bool has_lengths;
	uint32_t name_left, value_left;
};

struct fastcgi {
	struct side sides[2];
	struct head *head; /* of the request */
	struct pair pair;
	struct cgi_answer answer;
	int64_t body_left; /* -1 where not declared */
	uint16_t request_id;
};

_Static_assert(sizeof(struct fastcgi) <= FRAMING_STATE_SIZE, "FRAMING_STATE_SIZE is too small");

static struct fastcgi *state_of(const struct protocol *protocol)
{
	return (struct fastcgi *)protocol->framing_state;
}

/* The exchange that the side's current record belongs to, if any. */
static struct open_exchange *exchange_of(struct protocol *protocol, const struct side *side)
{
	if (!protocol->open.count || side->request_id != state_of(protocol)->request_id)
		return NULL;
	return exchanges_at(&protocol->open, 0);
}

static enum opening opens(const uint8_t *data, size_t length, bool first)
{
	/* HAProxy asks for the app's limits before its first request. */
	if (first && length > 1 && data[1] == GET_VALUES)
		return opening_with(data, length, "\1\11\0\0", 4);

	enum opening opening = opening_with(data, length, "\1\1", 2);

	if (opening != OPENING_YES)
		return opening;
	if (length < RECORD_HEADER_SIZE)
		return OPENING_MAYBE;
	return big_endian(data + 2, 2) && big_endian(data + 4, 2) == 8 ? OPENING_YES : OPENING_NO;
}

/* A length is one byte, or four with the top bit set. */
static size_t length_size(uint8_t first_byte)
{
	return first_byte & 0x80 ? 4 : 1;
}

static void add_length_byte(struct pair *pair, uint8_t byte)
{
	pair->lengths[pair->lengths_used++] = byte;

	size_t name_size = length_size(pair->lengths[0]);

	if (pair->lengths_used <= name_size)
		return;

	size_t value_size = length_size(pair->lengths[name_size]);

	if (pair->lengths_used < name_size + value_size)
		return;
	pair->name_left = big_endian(pair->lengths, name_size) & 0x7fffffff;
	pair->value_left = big_endian(pair->lengths + name_size, value_size) & 0x7fffffff;
	pair->has_lengths = true;
}

static void read_params(struct protocol *protocol, void *handle, struct input input)
{
	struct pair *pair = &state_of(protocol)->pair;
	struct head *head = state_of(protocol)->head;

	while (input.length) {
		if (!pair->has_lengths) {
			add_length_byte(pair, *input_take(&input, 1).data);
		} else if (pair->name_left) {
			struct input name = input_take(&input, pair->name_left);

			head_add_name(head, name.data, name.length);
			pair->name_left -= name.length;
		} else {
			struct input value = input_take(&input, pair->value_left);

			head_add_value(head, value.data, value.length);
			pair->value_left -= value.length;
		}
		if (pair->has_lengths && !pair->name_left && !pair->value_left) {
			cgi_variable(protocol, head, handle);
			*pair = (struct pair){0};
		}
	}
}

/*
 * PHP-FPM reads CONTENT_LENGTH bytes, and leaves the empty record that closes STDIN until it has
 * answered. So a request ends with its declared body.
 */
static void end_params(struct protocol *protocol, struct open_exchange *exchange, uint64_t offset)
{
	struct fastcgi *fastcgi = state_of(protocol);
	struct head **head = &fastcgi->head;

	parser_head(protocol, *head, "FastCGI", exchange->handle);
	fastcgi->body_left = (*head)->content_length;
	if (fastcgi->body_left < 0 && head_method_is(*head, "GET"))
		fastcgi->body_left = 0;
	head_release(head);
	if (!fastcgi->body_left)
		parser_end_request(protocol, exchange, offset);
}

static void read_stdin(struct protocol *protocol, struct open_exchange *exchange,
		       struct input input)
{
	int64_t *left = &state_of(protocol)->body_left;
	struct input body = input_take(&input, *left < 0 ? UINT64_MAX : (uint64_t)*left);

	parser_body(protocol, exchange, PROTOCOL_REQUESTS, body.data, body.length);
	if (*left > 0)
		*left -= (int64_t)body.length;
	if (!*left)
		parser_end_request(protocol, exchange, input.offset);
}

static bool read_stdout(struct protocol *protocol, struct open_exchange *exchange,
			struct input input)
{
	if (!cgi_read_answer_head(protocol, exchange, &state_of(protocol)->answer, &input))
		return false;
	parser_body(protocol, exchange, PROTOCOL_RESPONSES, input.data, input.length);
	return true;
}

static void release_heads(struct fastcgi *fastcgi)
{
	head_release(&fastcgi->head);
	cgi_forget_answer(&fastcgi->answer);
}

static bool begin_request(struct protocol *protocol, uint64_t offset)
{
	struct fastcgi *fastcgi = state_of(protocol);
	struct side *side = &fastcgi->sides[PROTOCOL_REQUESTS];

	if (protocol->open.count)
		parser_abort(protocol, exchanges_at(&protocol->open, 0), PROTOCOL_FRAMING_LOST);
	release_heads(fastcgi);
	fastcgi->pair = (struct pair){0};
	fastcgi->request_id = side->request_id;
	parser_begin(protocol, 0, offset);
	fastcgi->head = head_acquire();
	return fastcgi->head != NULL;
}

static bool begin_record(struct protocol *protocol, enum protocol_direction direction,
			 uint64_t end_offset)
{
	struct side *side = &state_of(protocol)->sides[direction];

	side->header_length = 0;
	side->kind = side->header[1];
	side->request_id = big_endian(side->header + 2, 2);
	side->content_left = big_endian(side->header + 4, 2);
	side->padding_left = side->header[6];
	if (side->header[0] != FASTCGI_VERSION || !side->kind || side->kind > LAST_KIND)
		return false;
	if (side->kind == (direction == PROTOCOL_REQUESTS ? GET_VALUES : GET_VALUES_RESULT))
		parser_ping(protocol, direction);
	if (direction == PROTOCOL_RESPONSES)
		return true;
	if (side->kind == BEGIN_REQUEST)
		return begin_request(protocol, end_offset - RECORD_HEADER_SIZE);

	struct open_exchange *exchange = exchange_of(protocol, side);

	if (!exchange || side->content_left)
		return true;
	if (side->kind == PARAMS && state_of(protocol)->head) {
		end_params(protocol, exchange, end_offset);
	} else if (side->kind == STDIN && !state_of(protocol)->head) {
		parser_end_request(protocol, exchange, end_offset);
	} else if (side->kind == ABORT_REQUEST) {
		parser_abort(protocol, exchange, PROTOCOL_RESET_BY_CLIENT);
		release_heads(state_of(protocol));
	}
	return true;
}

static bool read_content(struct protocol *protocol, enum protocol_direction direction,
			 struct input content)
{
	struct side *side = &state_of(protocol)->sides[direction];
	struct open_exchange *exchange = exchange_of(protocol, side);

	side->content_left -= content.length;
	if (!exchange)
		return true;
	if (direction == PROTOCOL_RESPONSES) {
		if (side->kind == STDOUT)
			return read_stdout(protocol, exchange, content);
		if (side->kind == END_REQUEST && !side->content_left) {
			parser_end_response(protocol, exchange);
			release_heads(state_of(protocol));
		}
	} else if (side->kind == PARAMS && state_of(protocol)->head) {
		if (!content.data)
			return false;
		read_params(protocol, exchange->handle, content);
	} else if (side->kind == STDIN && !state_of(protocol)->head) {
		read_stdin(protocol, exchange, content);
	}
	return true;
}

static bool step(struct protocol *protocol, enum protocol_direction direction, struct input *input)
{
	struct side *side = &state_of(protocol)->sides[direction];

	if (side->content_left)
		return read_content(protocol, direction, input_take(input, side->content_left));
	if (side->padding_left) {
		side->padding_left -= input_take(input, side->padding_left).length;
		return true;
	}
	if (!input->data)
		return false;
	return !input_gather(input, side->header, &side->header_length, RECORD_HEADER_SIZE) ||
	       begin_record(protocol, direction, input->offset);
}

static uint64_t skippable(const struct protocol *protocol, enum protocol_direction direction)
{
	const struct side *side = &state_of(protocol)->sides[direction];
	bool is_body = direction == PROTOCOL_REQUESTS
			       ? side->kind == STDIN
			       : side->kind == STDOUT && protocol->open.one.has_final_status;

	return is_body ? side->content_left : 0;
}

static void forget(struct protocol *protocol)
{
	release_heads(state_of(protocol));
	*state_of(protocol) = (struct fastcgi){0};
}

static void start(struct protocol *protocol, bool first)
{
	(void)first;
	forget(protocol);
}

static size_t memory(const struct protocol *protocol)
{
	const struct fastcgi *fastcgi = state_of(protocol);

	return (!!fastcgi->head + !!fastcgi->answer.head) * sizeof(struct head);
}

const struct framing fastcgi_framing = {
	.opens = opens,
	.start = start,
	.step = step,
	.skippable = skippable,
	.forget = forget,
	.memory = memory,
};
