/*
 * AJP 1.3: one request at a time on a connection, in packets. A packet is a row of fields, and each
 * field is a number, or a length and that many bytes.
 */
#include "base/array.h"
#include "protocol/parser.h"

#define PACKET_HEADER_SIZE 4
#define FROM_PROXY 0x1234
#define FROM_APP 0x4142
#define NO_STRING 0xffff
#define CODED_NAME 0xa000
#define CODED_ANSWER_LENGTH 0xa003

enum packet_kind {
	FORWARD_REQUEST = 2,
	SEND_BODY_CHUNK = 3,
	SEND_HEADERS = 4,
	END_RESPONSE = 5,
	GET_BODY_CHUNK = 6,
	CPONG = 9,
	CPING = 10,
};

enum attribute {
	QUERY_STRING = 5,
	NAMED_ATTRIBUTE = 10,
	SSL_KEY_SIZE = 11,
	STORED_METHOD = 13,
	NO_MORE_ATTRIBUTES = 255,
};

/* Unless its reader says otherwise, a field is followed by the next in this list. */
enum field {
	REST, /* of the packet, which is passed over */
	KIND,

	METHOD_CODE,
	VERSION,
	URI,
	SENDER_ADDRESS,
	SENDER_NAME,
	SERVER_NAME,
	SERVER_PORT,
	IS_SSL,
	HEADER_COUNT,
	HEADER_NAME,
	HEADER_VALUE,

	ATTRIBUTE_CODE,
	ATTRIBUTE_NAME,
	SENDER_PORT,
	QUERY,
	METHOD,
	KEY_SIZE,
	OTHER_ATTRIBUTE, /* such as the secret, which is thus never stored */

	STATUS,
	REASON,
	CHUNK,
	FIELD_COUNT
};

enum shape {
	BYTE,
	INTEGER,
	STRING, /* with a zero after it, which its length leaves out */
	BYTES
};

static const struct {
	enum shape shape;
	void (*add)(struct head *head, const void *bytes, size_t length);
} fields[FIELD_COUNT] = {
	[KIND] = {BYTE, NULL},
	[METHOD_CODE] = {BYTE, NULL},
	[VERSION] = {STRING, NULL},
	[URI] = {STRING, head_add_target},
	[SENDER_ADDRESS] = {STRING, NULL},
	[SENDER_NAME] = {STRING, NULL},
	[SERVER_NAME] = {STRING, NULL},
	[SERVER_PORT] = {INTEGER, NULL},
	[IS_SSL] = {BYTE, NULL},
	[HEADER_COUNT] = {INTEGER, NULL},
	[HEADER_NAME] = {STRING, head_add_name},
	[HEADER_VALUE] = {STRING, head_add_value},
	[ATTRIBUTE_CODE] = {BYTE, NULL},
	[ATTRIBUTE_NAME] = {STRING, head_add_name},
	[SENDER_PORT] = {STRING, head_add_value},
	[QUERY] = {STRING, head_add_target},
	[METHOD] = {STRING, head_add_method},
	[KEY_SIZE] = {INTEGER, NULL},
	[OTHER_ATTRIBUTE] = {STRING, NULL},
	[STATUS] = {INTEGER, NULL},
	[REASON] = {STRING, NULL},
	[CHUNK] = {BYTES, NULL},
};

/* clang-format off */
/* Each list is in the order of its codes, from 1. */
static const char *const methods[] = {
	"OPTIONS", "GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "PROPFIND", "PROPPATCH", "MKCOL",
	"COPY", "MOVE", "LOCK", "UNLOCK", "ACL", "REPORT", "VERSION-CONTROL", "CHECKIN", "CHECKOUT",
	"UNCHECKOUT", "SEARCH", "MKWORKSPACE", "UPDATE", "LABEL", "MERGE", "BASELINE-CONTROL",
	"MKACTIVITY",
};
static const char *const request_headers[] = {
	"accept", "accept-charset", "accept-encoding", "accept-language", "authorization",
	"connection", "content-type", "content-length", "cookie", "cookie2", "host", "pragma",
	"referer", "user-agent",
};
/* clang-format on */

struct side {
	struct head *head;
	enum field field;
	uint16_t packet_left, headers_left;
	uint16_t number; /* that the field started with */
	uint32_t field_left;
	uint8_t gathered[PACKET_HEADER_SIZE], gathered_length;
};

struct ajp {
	struct side sides[2];
	int64_t left[2]; /* of each body; -1 where not declared */
	int status;
	bool is_serving; /* from a request to its END_RESPONSE, which may come after its answer */
	bool is_chunk_due;
	bool is_chunked, compressed;
};

_Static_assert(sizeof(struct ajp) <= FRAMING_STATE_SIZE, "FRAMING_STATE_SIZE is too small");

static struct ajp *state_of(const struct protocol *protocol)
{
	return (struct ajp *)protocol->framing_state;
}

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
	if (opening_with(data, length, "\22\64", 2) == OPENING_NO)
		return OPENING_NO;
	return opening_by(ajp_starts, AJP_START_BYTES, data, length);
}

/* The first piece of a declared body comes unasked. Any other waits for GET_BODY_CHUNK. */
static void end_request_head(struct protocol *protocol, uint64_t offset)
{
	struct ajp *ajp = state_of(protocol);
	struct head **head = &ajp->sides[PROTOCOL_REQUESTS].head;
	struct open_exchange *exchange = exchange_of(protocol);
	bool is_head = head_method_is(*head, "HEAD");
	int64_t *left = &ajp->left[PROTOCOL_REQUESTS];

	if (exchange)
		exchange->is_head = is_head;
	parser_head(protocol, *head, "AJP", handle_of(protocol));
	*left = (*head)->content_length;
	if (*left < 0 && !ajp->is_chunked && (is_head || head_method_is(*head, "GET")))
		*left = 0;
	head_release(head);
	ajp->is_chunk_due = *left > 0;
	if (!*left)
		parser_end_request(protocol, exchange, offset);
	else if (!ajp->is_chunk_due)
		parser_body_wanted(protocol, exchange, false);
}

/* An empty piece ends a body of undeclared length. Before a declared end, the sender has failed. */
static void end_request_chunk(struct protocol *protocol, bool is_empty, uint64_t offset)
{
	struct ajp *ajp = state_of(protocol);
	int64_t left = ajp->left[PROTOCOL_REQUESTS];

	ajp->is_chunk_due = false;
	if (!left || (left < 0 && is_empty))
		parser_end_request(protocol, exchange_of(protocol), offset);
	else
		parser_body_wanted(protocol, exchange_of(protocol), false);
}

/*
 * An answer ends with its declared body, since the proxy may pass all of that on before
 * END_RESPONSE has come. Tomcat reads a piece of the request that is due in between.
 */
static void end_answer(struct protocol *protocol)
{
	struct open_exchange *exchange = exchange_of(protocol);

	if (exchange && !exchange->request_ended && state_of(protocol)->is_chunk_due)
		parser_end_response_early(protocol, exchange);
	else
		parser_end_response(protocol, exchange);
}

static void end_answer_head(struct protocol *protocol)
{
	struct ajp *ajp = state_of(protocol);
	struct head **head = &ajp->sides[PROTOCOL_RESPONSES].head;
	struct open_exchange *exchange = exchange_of(protocol);
	int64_t declared = (*head)->content_length;

	head_release(head);
	if (!exchange || exchange->has_final_status)
		return;
	parser_status(protocol, exchange, ajp->status, ajp->compressed);
	if (!exchange->has_final_status)
		return;
	ajp->left[PROTOCOL_RESPONSES] = answer_length(exchange, ajp->status, declared);
	if (!ajp->left[PROTOCOL_RESPONSES])
		end_answer(protocol);
}

/* Each of the functions that take a whole field returns the next one, or FIELD_COUNT if bad. */

static enum field take_request_kind(struct protocol *protocol, uint64_t offset)
{
	struct ajp *ajp = state_of(protocol);
	struct side *side = &ajp->sides[PROTOCOL_REQUESTS];

	if (side->number == CPING)
		parser_ping(protocol, PROTOCOL_REQUESTS);
	if (side->number != FORWARD_REQUEST)
		return REST;
	ajp->is_serving = true;
	ajp->is_chunked = false;
	ajp->left[PROTOCOL_RESPONSES] = -1;
	parser_begin(protocol, 0, offset - 1 - PACKET_HEADER_SIZE);
	side->head = head_acquire();
	return side->head ? METHOD_CODE : FIELD_COUNT;
}

static enum field take_answer_kind(struct protocol *protocol)
{
	struct ajp *ajp = state_of(protocol);
	struct side *side = &ajp->sides[PROTOCOL_RESPONSES];

	switch (side->number) {
	case SEND_HEADERS:
		ajp->compressed = false;
		side->head = head_acquire();
		return side->head ? STATUS : FIELD_COUNT;
	case SEND_BODY_CHUNK:
		return CHUNK;
	case END_RESPONSE:
		ajp->is_serving = false;
		end_answer(protocol);
		return REST;
	case GET_BODY_CHUNK:
		ajp->is_chunk_due = ajp->is_serving;
		parser_body_wanted(protocol, exchange_of(protocol), true);
		return REST;
	case CPONG:
		parser_ping(protocol, PROTOCOL_RESPONSES);
		return REST;
	default:
		return FIELD_COUNT;
	}
}

static enum field next_header(struct protocol *protocol, enum protocol_direction direction)
{
	struct side *side = &state_of(protocol)->sides[direction];

	if (side->headers_left--)
		return HEADER_NAME;
	if (direction == PROTOCOL_REQUESTS)
		return ATTRIBUTE_CODE;
	end_answer_head(protocol);
	return REST;
}

static void take_header_code(struct side *side, enum protocol_direction direction)
{
	size_t index = (size_t)side->number - CODED_NAME - 1;
	const char *name = "";

	if (direction == PROTOCOL_REQUESTS && index < ARRAY_SIZE(request_headers))
		name = request_headers[index];
	else if (direction == PROTOCOL_RESPONSES && side->number == CODED_ANSWER_LENGTH)
		name = "content-length";
	head_add_name(side->head, name, strlen(name));
}

static void take_header(struct protocol *protocol, enum protocol_direction direction)
{
	struct ajp *ajp = state_of(protocol);
	struct head *head = ajp->sides[direction].head;

	if (direction == PROTOCOL_REQUESTS)
		ajp->is_chunked |= head_name_is(head, "transfer-encoding");
	else
		ajp->compressed |= head_field_compresses(head);
	parser_field(protocol, head, direction == PROTOCOL_REQUESTS ? handle_of(protocol) : NULL);
}

static enum field take_attribute_code(struct protocol *protocol, uint64_t offset)
{
	struct side *side = &state_of(protocol)->sides[PROTOCOL_REQUESTS];

	head_forget_field(side->head);
	switch (side->number) {
	case QUERY_STRING:
		head_add_target(side->head, "?", 1);
		return QUERY;
	case NAMED_ATTRIBUTE:
		return ATTRIBUTE_NAME;
	case SSL_KEY_SIZE:
		return KEY_SIZE;
	case STORED_METHOD:
		side->head->method_length = 0;
		return METHOD;
	case NO_MORE_ATTRIBUTES:
		end_request_head(protocol, offset);
		return REST;
	default:
		return OTHER_ATTRIBUTE;
	}
}

static enum field take_field(struct protocol *protocol, enum protocol_direction direction,
			     uint64_t offset)
{
	struct side *side = &state_of(protocol)->sides[direction];
	bool is_request = direction == PROTOCOL_REQUESTS;

	switch (side->field) {
	case KIND:
		return is_request ? take_request_kind(protocol, offset)
				  : take_answer_kind(protocol);
	case METHOD_CODE:
		if (side->number && side->number <= ARRAY_SIZE(methods))
			head_add_method(side->head, methods[side->number - 1],
					strlen(methods[side->number - 1]));
		break;
	case HEADER_COUNT:
		side->headers_left = side->number;
		return next_header(protocol, direction);
	case HEADER_NAME:
		if ((side->number & 0xff00) == CODED_NAME)
			take_header_code(side, direction);
		break;
	case HEADER_VALUE:
		take_header(protocol, direction);
		return next_header(protocol, direction);
	case ATTRIBUTE_CODE:
		return take_attribute_code(protocol, offset);
	case ATTRIBUTE_NAME:
		return head_name_is(side->head, "ajp_remote_port") ? SENDER_PORT : OTHER_ATTRIBUTE;
	case SENDER_PORT:
		head_take_remote_port(side->head);
		return ATTRIBUTE_CODE;
	case QUERY:
	case METHOD:
	case KEY_SIZE:
	case OTHER_ATTRIBUTE:
		return ATTRIBUTE_CODE;
	case STATUS:
		state_of(protocol)->status = side->number;
		break;
	case REASON:
		return HEADER_COUNT;
	case CHUNK:
		if (is_request)
			end_request_chunk(protocol, !side->number, offset);
		else if (!state_of(protocol)->left[direction])
			end_answer(protocol);
		return REST;
	default:
		break;
	}
	return side->field + 1;
}

/* The bytes that follow the number with which the current field starts. */
static uint32_t field_size(const struct side *side)
{
	enum shape shape = fields[side->field].shape;
	bool is_coded = side->field == HEADER_NAME && (side->number & 0xff00) == CODED_NAME;

	if (shape == STRING && side->number != NO_STRING && !is_coded)
		return side->number + 1;
	return shape == BYTES ? side->number : 0;
}

static void read_chunk(struct protocol *protocol, enum protocol_direction direction,
		       struct input chunk)
{
	int64_t *left = &state_of(protocol)->left[direction];
	struct input body = input_take(&chunk, *left);

	parser_body(protocol, exchange_of(protocol), direction, body.data, body.length);
	if (*left > 0)
		*left -= (int64_t)body.length;
}

/* Takes some of the current field. Returns false if it is bad, or was not captured. */
static bool read_field(struct protocol *protocol, enum protocol_direction direction,
		       struct input *input)
{
	struct side *side = &state_of(protocol)->sides[direction];

	if (!input->data && !(side->field == CHUNK && side->field_left))
		return false;
	if (side->field_left) {
		struct input text = input_take(input, side->field_left);

		side->field_left -= text.length;
		if (side->field == CHUNK)
			read_chunk(protocol, direction, text);
		else if (fields[side->field].add)
			fields[side->field].add(side->head, text.data,
						text.length - !side->field_left);
	} else {
		size_t size = fields[side->field].shape == BYTE ? 1 : 2;

		if (!input_gather(input, side->gathered, &side->gathered_length, size))
			return true;
		side->gathered_length = 0;
		side->number = big_endian(side->gathered, size);
		side->field_left = field_size(side);
	}
	if (!side->field_left)
		side->field = take_field(protocol, direction, input->offset);
	return side->field != FIELD_COUNT;
}

/* A piece of a request's body has no kind: only its place tells it from the next request. */
static bool begin_packet(struct protocol *protocol, enum protocol_direction direction,
			 uint64_t offset)
{
	struct ajp *ajp = state_of(protocol);
	struct side *side = &ajp->sides[direction];
	bool is_request = direction == PROTOCOL_REQUESTS;

	if (big_endian(side->gathered, 2) != (is_request ? FROM_PROXY : FROM_APP))
		return false;
	side->gathered_length = 0;
	side->packet_left = big_endian(side->gathered + 2, 2);
	side->field = is_request && (ajp->is_serving || ajp->is_chunk_due) ? CHUNK : KIND;
	if (side->packet_left)
		return true;
	if (side->field == CHUNK)
		end_request_chunk(protocol, true, offset);
	side->field = REST;
	return true;
}

static bool read_packet(struct protocol *protocol, enum protocol_direction direction,
			struct input content)
{
	struct side *side = &state_of(protocol)->sides[direction];

	side->packet_left -= content.length;
	while (content.length && side->field != REST)
		if (!read_field(protocol, direction, &content))
			return false;
	return side->packet_left || side->field == REST;
}

static bool step(struct protocol *protocol, enum protocol_direction direction, struct input *input)
{
	struct ajp *ajp = state_of(protocol);
	struct side *side = &ajp->sides[direction];

	if (side->packet_left) {
		if (!read_packet(protocol, direction, input_take(input, side->packet_left)))
			return false;
	} else if (!input->data || (input_gather(input, side->gathered, &side->gathered_length,
						 PACKET_HEADER_SIZE) &&
				    !begin_packet(protocol, direction, input->offset))) {
		return false;
	}
	/* The app has answered early, and will ask for no more of the body. */
	if (!ajp->is_serving && !ajp->is_chunk_due)
		parser_abort(protocol, exchange_of(protocol), PROTOCOL_RESET_BY_SERVER);
	return true;
}

static uint64_t skippable(const struct protocol *protocol, enum protocol_direction direction)
{
	const struct side *side = &state_of(protocol)->sides[direction];

	return side->field == CHUNK ? side->field_left : 0;
}

static void forget(struct protocol *protocol)
{
	struct ajp *ajp = state_of(protocol);

	head_release(&ajp->sides[PROTOCOL_REQUESTS].head);
	head_release(&ajp->sides[PROTOCOL_RESPONSES].head);
	*ajp = (struct ajp){0};
}

static void start(struct protocol *protocol, bool first)
{
	(void)first;
	forget(protocol);
}

static size_t memory(const struct protocol *protocol)
{
	const struct side *sides = state_of(protocol)->sides;

	return (!!sides[0].head + !!sides[1].head) * sizeof(struct head);
}

const struct framing ajp_framing = {
	.opens = opens,
	.start = start,
	.step = step,
	.skippable = skippable,
	.forget = forget,
	.memory = memory,
};
