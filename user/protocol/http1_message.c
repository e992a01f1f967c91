#include "protocol/http1_message.h"

#define LAST_CHUNK 0x0a300d0a0d0aULL /* "\n0\r\n\r\n" */
#define LAST_CHUNK_MASK 0xffffffffffffULL

static struct side *side_of(llhttp_t *parser)
{
	return (struct side *)parser;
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
		parser_field(protocol, side_of(parser)->head, exchange ? exchange->handle : NULL);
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
		parser_head(protocol, side->head, parser->http_minor ? "HTTP/1.1" : "HTTP/1.0",
			    exchange->handle);
	}
	head_release(&side->head);
	return 0;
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

void http1_message_end(struct side *side)
{
	head_release(&side->head);
	side->in_message = side->is_adrift = false;
	side->body_left = 0;
}

bool http1_message_begin(struct protocol *protocol, enum protocol_direction direction)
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
	/* Without this too, a bare line feed may end any line but the first. */
	llhttp_set_lenient_optional_lf_after_cr(&side->parser, 1);
	llhttp_set_lenient_spaces_after_chunk_size(&side->parser, 1);
#endif
	side->compressed = false;
	side->head = head_acquire();
	side->in_message = side->head != NULL;
	return side->in_message;
}

enum progress http1_message_parse(struct side *side, struct input *input)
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
	http1_message_end(side);
	return error == HPE_PAUSED ? MESSAGE_ENDED : MESSAGE_MALFORMED;
}

enum progress http1_message_drift(struct protocol *protocol, enum protocol_direction direction,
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
	http1_message_end(side);
	return MESSAGE_ENDED;
}
