/* HTTP/1.0 and 1.1. llhttp reads one message at a time; what lies between them is judged here. */
#include <llhttp.h>

#include "protocol/parser.h"

#define UNTIL_CLOSE UINT64_MAX
#define LAST_CHUNK 0x0a300d0a0d0aULL /* "\n0\r\n\r\n" */
#define LAST_CHUNK_MASK 0xffffffffffffULL

struct side {
	llhttp_t parser; /* first, so that a callback finds the side */
	struct head *head;
	uint64_t body_left; /* of the body, or of the chunk */
	uint64_t tail;	    /* the latest bytes, while it is adrift */
	bool in_message;
	/* Framing lay in bytes that were not captured. All that follows is taken for the body. */
	bool is_adrift;
	bool uncaptured; /* the bytes in llhttp_execute stand in for others */
	bool compressed;
};

struct http1 {
	struct side sides[2];
	/* Requests past PROTOCOL_EXCHANGES_MAX. They are counted to keep the answers in step. */
	uint64_t refused;
	bool body_withheld; /* the sender asked for 100 Continue, and has sent no body yet */
};

_Static_assert(sizeof(struct http1) <= FRAMING_STATE_SIZE, "FRAMING_STATE_SIZE is too small");

static struct http1 *state_of(const struct protocol *protocol)
{
	return (struct http1 *)protocol->framing_state;
}

static struct side *side_of(llhttp_t *parser)
{
	return (struct side *)parser;
}

/* NULL for a request that was refused, or answered before its end. */
static struct open_exchange *being_read(struct protocol *protocol)
{
	if (!protocol->open.count || state_of(protocol)->refused)
		return NULL;
	return exchanges_at(&protocol->open, protocol->open.count - 1);
}

static struct open_exchange *being_answered(struct protocol *protocol)
{
	struct open_exchange *oldest = exchanges_at(&protocol->open, 0);

	return protocol->open.count && !oldest->answered_early ? oldest : NULL;
}

static size_t blank_lines(const uint8_t *data, size_t length)
{
	size_t count = 0;

	while (count < length && (data[count] == '\r' || data[count] == '\n'))
		count++;
	return count;
}

static bool is_known_method(const uint8_t *data, size_t length)
{
#define METHOD_NAME(number, name, text) llhttp_method_name(HTTP_##name),
	const char *const names[] = {HTTP_METHOD_MAP(METHOD_NAME)};

	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		if (strlen(names[i]) == length && memcmp(names[i], data, length) == 0)
			return true;
	return false;
}

/*
 * A method in capitals, a space, and the start of a target. Where no request is due, the method
 * must also be a known one: the capitals could be the end of a body, or of "POST".
 */
static enum opening opens(const uint8_t *data, size_t length, bool is_due)
{
	size_t blank = blank_lines(data, length), letters = 0;

	data += blank;
	length -= blank;
	while (letters < length && letters <= HEAD_METHOD_MAX &&
	       ((data[letters] >= 'A' && data[letters] <= 'Z') ||
		(letters && data[letters] == '-')))
		letters++;
	if (letters > HEAD_METHOD_MAX)
		return OPENING_NO;
	if (letters == length)
		return OPENING_MAYBE;
	if (letters < 3 || data[letters] != ' ' || (!is_due && !is_known_method(data, letters)))
		return OPENING_NO;
	if (letters + 1 == length)
		return OPENING_MAYBE;

	const uint8_t *target = data + letters + 1;

	if (*target == '/' || *target == '*' || (letters == 7 && memcmp(data, "CONNECT", 7) == 0))
		return OPENING_YES;
	return opening_with(target, length - letters - 1, "http", 4);
}

static int on_url(llhttp_t *parser, const char *at, size_t length)
{
	head_add_target(side_of(parser)->head, at, length);
	return 0;
}

/* Trailers come through the header callbacks too, after the head is gone. */
static int on_name(llhttp_t *parser, const char *at, size_t length)
{
	if (side_of(parser)->head)
		head_add_name(side_of(parser)->head, at, length);
	return 0;
}

static int on_value(llhttp_t *parser, const char *at, size_t length)
{
	if (side_of(parser)->head)
		head_add_value(side_of(parser)->head, at, length);
	return 0;
}

static int on_request_field(llhttp_t *parser)
{
	struct protocol *protocol = parser->data;
	struct open_exchange *exchange = being_read(protocol);

	if (side_of(parser)->head)
		head_send_field(side_of(parser)->head, protocol->sink,
				exchange ? exchange->handle : NULL);
	return 0;
}

static int on_response_field(llhttp_t *parser)
{
	struct side *side = side_of(parser);

	if (side->head) {
		side->compressed |= head_field_compresses(side->head);
		head_forget_field(side->head);
	}
	return 0;
}

static int on_request_head(llhttp_t *parser)
{
	struct protocol *protocol = parser->data;
	struct open_exchange *exchange = being_read(protocol);
	struct side *side = side_of(parser);
	const char *method = llhttp_method_name(parser->method);
	bool chunked = parser->flags & F_CHUNKED;

	/* llhttp also takes HTTP/0.9, RTSP, and a body that no server can find the end of. */
	if (parser->http_major != 1 || (!chunked && parser->flags & F_TRANSFER_ENCODING))
		return -1;
	if (chunked)
		side->head->content_length = -1;
	side->body_left = chunked ? 0 : parser->content_length;
	state_of(protocol)->body_withheld = side->head->expects_continue;
	if (exchange) {
		exchange->is_head = parser->method == HTTP_HEAD;
		exchange->is_connect = parser->method == HTTP_CONNECT;
		head_add_method(side->head, method, strlen(method));
		head_send(side->head, parser->http_minor ? "HTTP/1.1" : "HTTP/1.0", protocol->sink,
			  exchange->handle);
	}
	head_release(&side->head);
	return 0;
}

static bool is_interim(const llhttp_t *parser)
{
	return parser->status_code / 100 == 1 && parser->status_code != 101;
}

static bool leaves_http(const llhttp_t *parser, const struct open_exchange *exchange)
{
	return parser->status_code == 101 ||
	       (exchange && exchange->is_connect && parser->status_code / 100 == 2);
}

static int on_response_head(llhttp_t *parser)
{
	struct protocol *protocol = parser->data;
	struct open_exchange *exchange = being_answered(protocol);
	struct side *side = side_of(parser);
	int status = parser->status_code;

	head_release(&side->head);
	parser_status(protocol, exchange, status, side->compressed);
	if (status == 100)
		state_of(protocol)->body_withheld = false;
	if (is_interim(parser) || leaves_http(parser, exchange) || status == 204 || status == 304 ||
	    (exchange && exchange->is_head))
		return 1; /* no body, whatever the headers declare */
	if (!(parser->flags & F_CHUNKED))
		side->body_left =
			llhttp_message_needs_eof(parser) ? UNTIL_CLOSE : parser->content_length;
	return 0;
}

static int on_chunk(llhttp_t *parser)
{
	side_of(parser)->body_left = parser->content_length;
	return 0;
}

static int on_body(llhttp_t *parser, const char *at, size_t length)
{
	struct protocol *protocol = parser->data;
	struct side *side = side_of(parser);
	const uint8_t *data = side->uncaptured ? NULL : (const uint8_t *)at;

	if (side->body_left != UNTIL_CLOSE)
		side->body_left -= length;
	if (parser->type == HTTP_REQUEST)
		parser_body(protocol, being_read(protocol), PROTOCOL_REQUESTS, data, length);
	else
		parser_body(protocol, being_answered(protocol), PROTOCOL_RESPONSES, data, length);
	return 0;
}

static int on_complete(llhttp_t *parser)
{
	(void)parser;
	return HPE_PAUSED;
}

static const llhttp_settings_t settings[] = {
	[PROTOCOL_REQUESTS] = {.on_url = on_url,
			       .on_header_field = on_name,
			       .on_header_value = on_value,
			       .on_header_value_complete = on_request_field,
			       .on_headers_complete = on_request_head,
			       .on_chunk_header = on_chunk,
			       .on_body = on_body,
			       .on_message_complete = on_complete},
	[PROTOCOL_RESPONSES] = {.on_header_field = on_name,
				.on_header_value = on_value,
				.on_header_value_complete = on_response_field,
				.on_headers_complete = on_response_head,
				.on_chunk_header = on_chunk,
				.on_body = on_body,
				.on_message_complete = on_complete},
};

static void end_message(struct side *side)
{
	head_release(&side->head);
	side->in_message = side->is_adrift = false;
	side->body_left = 0;
}

static bool begin_message(struct protocol *protocol, enum protocol_direction direction)
{
	struct side *side = &state_of(protocol)->sides[direction];

	llhttp_init(&side->parser, direction == PROTOCOL_REQUESTS ? HTTP_REQUEST : HTTP_RESPONSE,
		    &settings[direction]);
	side->parser.data = protocol;
	/* An observer has to follow whatever some server accepts. */
	llhttp_set_lenient_headers(&side->parser, 1);
	llhttp_set_lenient_chunked_length(&side->parser, 1);
#if LLHTTP_VERSION_MAJOR * 100 + LLHTTP_VERSION_MINOR >= 901
	llhttp_set_lenient_optional_cr_before_lf(&side->parser, 1);
	llhttp_set_lenient_spaces_after_chunk_size(&side->parser, 1);
#endif
	side->compressed = false;
	side->head = head_acquire();
	side->in_message = side->head != NULL;
	return side->in_message;
}

enum progress {
	MESSAGE_GOES_ON,
	MESSAGE_ENDED,
	MESSAGE_MALFORMED,
	MESSAGE_UNSEEN
};

static enum progress execute(struct side *side, struct input *input)
{
	/* llhttp only counts a body's bytes, so these pages are never touched. */
	static char stand_in[1 << 20];
	const char *bytes = (const char *)input->data;
	size_t length = input->length;

	side->uncaptured = !bytes;
	if (side->uncaptured) {
		if (!side->body_left)
			return MESSAGE_UNSEEN;
		bytes = stand_in;
		length = length < sizeof(stand_in) ? length : sizeof(stand_in);
		length = length < side->body_left ? length : side->body_left;
	}

	llhttp_errno_t error = llhttp_execute(&side->parser, bytes, length);

	if (error == HPE_PAUSED)
		length = llhttp_get_error_pos(&side->parser) - bytes;
	input_take(input, length);
	if (error == HPE_OK)
		return MESSAGE_GOES_ON;
	end_message(side);
	return error == HPE_PAUSED ? MESSAGE_ENDED : MESSAGE_MALFORMED;
}

/* Only where one exchange is open can no other message's bytes be among them. */
static bool set_adrift(struct protocol *protocol, struct side *side)
{
	if (protocol->open.count != 1 || state_of(protocol)->refused)
		return false;
	head_release(&side->head);
	side->is_adrift = true;
	return true;
}

/* Takes all the bytes as body. The message has ended if they end as a chunked one does. */
static enum progress drift(struct protocol *protocol, enum protocol_direction direction,
			   struct input *input)
{
	struct side *side = &state_of(protocol)->sides[direction];
	struct input taken = input_take(input, input->length);

	parser_body(protocol,
		    direction == PROTOCOL_REQUESTS ? being_read(protocol)
						   : being_answered(protocol),
		    direction, NULL, taken.length);
	if (!taken.data)
		side->tail = '\n';
	for (size_t i = taken.length > 8 ? taken.length - 8 : 0; taken.data && i < taken.length;
	     i++)
		side->tail = side->tail << 8 | taken.data[i];
	if ((side->tail & LAST_CHUNK_MASK) != LAST_CHUNK)
		return MESSAGE_GOES_ON;
	end_message(side);
	return MESSAGE_ENDED;
}

static bool answer_is_adrift(const struct protocol *protocol)
{
	return state_of(protocol)->sides[PROTOCOL_RESPONSES].is_adrift;
}

static bool begin_request(struct protocol *protocol, struct input *input)
{
	struct http1 *http1 = state_of(protocol);

	if (!input->data)
		return false;
	input_take(input, blank_lines(input->data, input->length));
	if (!input->length)
		return true;
	/* MAYBE is enough: Go reads the first byte of a connection's next request by itself. */
	if (opens(input->data, input->length, true) == OPENING_NO) {
		protocol->state = PROTOCOL_SEARCHING;
		return true;
	}
	if (http1->refused) {
		parser_refuse(protocol, 0, input->offset);
		http1->refused++;
	} else if (!parser_begin(protocol, 0, input->offset)) {
		http1->refused++;
	}
	return begin_message(protocol, PROTOCOL_REQUESTS);
}

static bool step_requests(struct protocol *protocol, struct input *input)
{
	struct http1 *http1 = state_of(protocol);
	struct side *side = &http1->sides[PROTOCOL_REQUESTS];

	/* Refused without a 100 Continue, a sender may go on to its next request with no body. */
	if (http1->body_withheld && !protocol->open.count && input->data &&
	    opens(input->data, input->length, false) == OPENING_YES)
		end_message(side);
	http1->body_withheld = false;
	/* A sender that asks again has had its answer. */
	if (!side->in_message && answer_is_adrift(protocol)) {
		end_message(&http1->sides[PROTOCOL_RESPONSES]);
		parser_end_response(protocol, being_answered(protocol));
	}
	if (!side->in_message)
		return begin_request(protocol, input);

	enum progress progress =
		side->is_adrift ? drift(protocol, PROTOCOL_REQUESTS, input) : execute(side, input);

	if (progress == MESSAGE_UNSEEN && !side->head && being_answered(protocol) &&
	    set_adrift(protocol, side))
		progress = drift(protocol, PROTOCOL_REQUESTS, input);
	if (progress == MESSAGE_ENDED)
		parser_end_request(protocol, being_read(protocol), input->offset);
	if (progress != MESSAGE_MALFORMED)
		return progress != MESSAGE_UNSEEN;
	/* The exchange stays open for the server's 400, unless it has had its answer. */
	protocol->state = PROTOCOL_SEARCHING;
	return being_answered(protocol) != NULL;
}

static bool body_is_coming(const struct http1 *http1)
{
	const struct side *side = &http1->sides[PROTOCOL_REQUESTS];

	return side->in_message && !side->head && !http1->body_withheld;
}

static bool step_responses(struct protocol *protocol, struct input *input)
{
	struct http1 *http1 = state_of(protocol);
	struct side *side = &http1->sides[PROTOCOL_RESPONSES];

	if (!side->in_message) {
		if (!being_answered(protocol) && !http1->refused) {
			input_take(input, input->length); /* unasked, as an idle timeout's 408 is */
			return true;
		}
		if (!begin_message(protocol, PROTOCOL_RESPONSES))
			return false;
	}

	bool was_adrift = side->is_adrift;
	enum progress progress =
		was_adrift ? drift(protocol, PROTOCOL_RESPONSES, input) : execute(side, input);

	/* While the request is still coming, the bytes may be only a 100 Continue. */
	if (progress == MESSAGE_UNSEEN && being_answered(protocol) &&
	    (!side->head || !http1->sides[PROTOCOL_REQUESTS].in_message) &&
	    set_adrift(protocol, side)) {
		parser_status(protocol, being_answered(protocol),
			      side->parser.status_code >= 200 ? side->parser.status_code : 0,
			      false);
		progress = drift(protocol, PROTOCOL_RESPONSES, input);
	}
	if (progress != MESSAGE_ENDED || (!was_adrift && is_interim(&side->parser)))
		return progress == MESSAGE_GOES_ON || progress == MESSAGE_ENDED;

	struct open_exchange *exchange = being_answered(protocol);
	bool upgraded = leaves_http(&side->parser, exchange);

	/* The end of a request that is adrift may never show, and its answer is the best sign. */
	if (http1->sides[PROTOCOL_REQUESTS].is_adrift)
		end_message(&http1->sides[PROTOCOL_REQUESTS]);
	if (!exchange)
		http1->refused--;
	else if (!upgraded && exchange == being_read(protocol) && body_is_coming(http1))
		parser_end_response_early(protocol, exchange);
	else
		parser_end_response(protocol, exchange);
	if (upgraded)
		protocol->state = PROTOCOL_UPGRADED;
	return !upgraded;
}

static bool step(struct protocol *protocol, enum protocol_direction direction, struct input *input)
{
	return direction == PROTOCOL_REQUESTS ? step_requests(protocol, input)
					      : step_responses(protocol, input);
}

static void start(struct protocol *protocol, bool first)
{
	(void)first;
	end_message(&state_of(protocol)->sides[PROTOCOL_REQUESTS]);
}

static uint64_t skippable(const struct protocol *protocol, enum protocol_direction direction)
{
	const struct http1 *http1 = state_of(protocol);

	/* A body that is withheld may never come, and a request in its place must be seen. */
	if (direction == PROTOCOL_REQUESTS && http1->body_withheld)
		return 0;
	return http1->sides[direction].body_left;
}

static void forget(struct protocol *protocol)
{
	struct http1 *http1 = state_of(protocol);

	end_message(&http1->sides[PROTOCOL_REQUESTS]);
	end_message(&http1->sides[PROTOCOL_RESPONSES]);
	http1->refused = 0;
	http1->body_withheld = false;
}

static size_t memory(const struct protocol *protocol)
{
	const struct side *sides = state_of(protocol)->sides;

	return (!!sides[0].head + !!sides[1].head) * sizeof(struct head);
}

static bool ends_at_close(const struct protocol *protocol)
{
	return state_of(protocol)->sides[PROTOCOL_RESPONSES].body_left == UNTIL_CLOSE ||
	       answer_is_adrift(protocol);
}

const struct framing http1_framing = {opens,  start,  step,	     skippable,
				      forget, memory, ends_at_close, answer_is_adrift};
