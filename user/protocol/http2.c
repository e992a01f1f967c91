/* HTTP/2 framing (RFC 9113). */
#include <nghttp2/nghttp2.h>

#include "protocol/hpack.h"
#include "protocol/parser.h"

#define FRAME_HEADER_SIZE 9
#define DEFAULT_FRAME_MAX 16384
#define SETTING_SIZE 6
#define STREAM_MASK 0x7fffffff

struct frame {
	uint32_t length, stream;
	uint8_t type, flags;
};

enum part {
	PART_HEADER,
	PART_PREFIX,
	PART_CONTENT,
	PART_PADDING
};

struct side {
	struct hpack *hpack;
	struct head *head; /* held through a header block */
	struct frame frame;
	enum part part;
	uint32_t left;	       /* of the content, and then of the padding */
	uint32_t block_stream; /* nonzero inside a header block */
	int status;
	uint8_t gathered[FRAME_HEADER_SIZE], gathered_length;
	uint8_t padding;
	bool aligned; /* the frame boundaries are known */
	bool blind;   /* a block was missed, and with it the header table */
	bool block_is_head, block_ends_stream;
	bool compressed;
};

struct http2 {
	struct side sides[2];
	uint32_t last_stream;
	/* The client's flow control. It is known only `from_start`. */
	uint32_t stream_window;
	int32_t window_used;
	uint8_t preface_left;
	bool from_start;
};

_Static_assert(sizeof(struct http2) <= FRAMING_STATE_SIZE, "FRAMING_STATE_SIZE is too small");

#define END_STREAM NGHTTP2_FLAG_END_STREAM
#define END_HEADERS NGHTTP2_FLAG_END_HEADERS
#define PADDED NGHTTP2_FLAG_PADDED

enum scope {
	ON_STREAM,
	ON_CONNECTION,
	ON_EITHER
};

static const struct {
	enum scope scope;
	uint8_t flags;
	uint8_t exact_length; /* 0: any */
	uint8_t prefix;	      /* fixed fields before the content */
} frame_rules[] = {
	[NGHTTP2_DATA] = {ON_STREAM, END_STREAM | PADDED, 0, 0},
	[NGHTTP2_HEADERS] = {ON_STREAM, END_STREAM | END_HEADERS | PADDED | NGHTTP2_FLAG_PRIORITY,
			     0, 0},
	[NGHTTP2_PRIORITY] = {ON_STREAM, 0, 5, 0},
	[NGHTTP2_RST_STREAM] = {ON_STREAM, 0, 4, 0},
	[NGHTTP2_SETTINGS] = {ON_CONNECTION, NGHTTP2_FLAG_ACK, 0, 0},
	[NGHTTP2_PUSH_PROMISE] = {ON_STREAM, END_HEADERS | PADDED, 0, 4},
	[NGHTTP2_PING] = {ON_CONNECTION, NGHTTP2_FLAG_ACK, 8, 0},
	[NGHTTP2_GOAWAY] = {ON_CONNECTION, 0, 0, 8},
	[NGHTTP2_WINDOW_UPDATE] = {ON_EITHER, 0, 4, 4},
	[NGHTTP2_CONTINUATION] = {ON_STREAM, END_HEADERS, 0, 0},
};

static struct http2 *state_of(const struct protocol *protocol)
{
	return (struct http2 *)protocol->framing_state;
}

static struct frame read_frame(const uint8_t *header)
{
	return (struct frame){big_endian(header, 3), big_endian(header + 5, 4), header[3],
			      header[4]};
}

static bool is_known(const struct frame *frame)
{
	return frame->type <= NGHTTP2_CONTINUATION;
}

/* Stricter than the RFC, since a connection joined midway must be told from other bytes. */
static bool is_plausible(const struct frame *frame)
{
	if (!is_known(frame) || frame->stream > STREAM_MASK)
		return false;

	enum scope scope = frame_rules[frame->type].scope;
	uint32_t exact_length = frame_rules[frame->type].exact_length;

	return !(frame->flags & ~frame_rules[frame->type].flags) &&
	       (!exact_length || frame->length == exact_length) &&
	       (scope == ON_EITHER || (scope == ON_STREAM) == (frame->stream != 0));
}

/* Whether the bytes are a run of frames, the last perhaps cut, and whether one opens a stream. */
static bool are_frames(const uint8_t *data, size_t length, bool *opens_stream)
{
	size_t at = 0;

	*opens_stream = false;
	while (at + FRAME_HEADER_SIZE <= length) {
		struct frame frame = read_frame(data + at);

		if (!is_plausible(&frame) || frame.length > DEFAULT_FRAME_MAX)
			return false;
		*opens_stream |= frame.type == NGHTTP2_HEADERS && frame.stream % 2 &&
				 frame.flags & END_HEADERS && frame.length >= 3;
		at += FRAME_HEADER_SIZE + frame.length;
	}
	return at > 0;
}

static enum opening opens(const uint8_t *data, size_t length, bool first)
{
	bool opens_stream;

	if (first)
		return opening_with(data, length, NGHTTP2_CLIENT_MAGIC, NGHTTP2_CLIENT_MAGIC_LEN);
	return are_frames(data, length, &opens_stream) && opens_stream ? OPENING_YES : OPENING_NO;
}

static void start(struct protocol *protocol, bool first)
{
	struct http2 *http2 = state_of(protocol);

	http2->from_start = first;
	http2->stream_window = NGHTTP2_INITIAL_WINDOW_SIZE;
	http2->preface_left = first ? NGHTTP2_CLIENT_MAGIC_LEN : 0;
	http2->sides[PROTOCOL_REQUESTS] = (struct side){.aligned = true, .blind = !first};
	/* A server may have sent its SETTINGS already, but no header block. */
	http2->sides[PROTOCOL_RESPONSES] = (struct side){
		.aligned = first && !protocol->fed[PROTOCOL_RESPONSES], .blind = !first};
}

static void *handle_of(struct protocol *protocol, uint32_t stream)
{
	struct open_exchange *exchange = exchanges_find(&protocol->open, stream);

	return exchange ? exchange->handle : NULL;
}

static void take_request_field(void *context, const struct hpack_field *field)
{
	struct protocol *protocol = context;
	struct side *side = &state_of(protocol)->sides[PROTOCOL_REQUESTS];
	struct head *head = side->head;

	if (!side->block_is_head)
		return;
	head_add_name(head, field->name, field->name_length);
	if (head_name_is(head, ":method")) {
		head_add_method(head, field->value, field->value_length);
	} else if (head_name_is(head, ":path")) {
		head_add_target(head, field->value, field->value_length);
	} else if (field->name_length && field->name[0] != ':') {
		head_add_value(head, field->value, field->value_length);
		parser_field(protocol, head, handle_of(protocol, side->block_stream));
	}
	head_forget_field(head);
}

static void take_response_field(void *context, const struct hpack_field *field)
{
	struct side *side = &state_of(context)->sides[PROTOCOL_RESPONSES];
	struct head *head = side->head;

	head_add_name(head, field->name, field->name_length);
	head_add_value(head, field->value, field->value_length);
	if (head_name_is(head, ":status") && head->value_length == 3)
		side->status = (int)head_value_number(head);
	side->compressed |= head_field_compresses(head);
	head_forget_field(head);
}

static void inflate(struct protocol *protocol, enum protocol_direction direction,
		    const uint8_t *data, size_t length, bool last)
{
	struct side *side = &state_of(protocol)->sides[direction];

	if (side->hpack &&
	    (!data ||
	     !hpack_feed(side->hpack, data, length, last,
			 direction == PROTOCOL_REQUESTS ? take_request_field : take_response_field,
			 protocol))) {
		hpack_free(&side->hpack);
		side->blind = true;
	}
}

static bool begin_block(struct protocol *protocol, enum protocol_direction direction,
			uint64_t offset)
{
	struct http2 *http2 = state_of(protocol);
	struct side *side = &http2->sides[direction];
	const struct frame *frame = &side->frame;

	side->block_stream = frame->stream;
	side->block_is_head = frame->type == NGHTTP2_HEADERS;
	side->block_ends_stream = side->block_is_head && frame->flags & END_STREAM;
	side->status = 0;
	side->compressed = false;
	if (direction == PROTOCOL_REQUESTS) {
		/* A second block on a stream is its trailers. */
		side->block_is_head &= frame->stream > http2->last_stream && frame->stream % 2;
		if (side->block_is_head) {
			http2->last_stream = frame->stream;
			parser_begin(protocol, frame->stream, offset);
		}
	}
	side->blind |= !hpack_wake(&side->hpack);
	/*
	 * A blind side decodes each response with an empty table, up to the first field that
	 * needs the real one. The status comes first, and the common ones need no table.
	 */
	if (!side->hpack && (!side->blind || direction == PROTOCOL_RESPONSES))
		side->hpack = hpack_new();
	side->blind |= !side->hpack;
	side->head = head_acquire();
	return side->head != NULL;
}

static void end_stream(struct protocol *protocol, enum protocol_direction direction,
		       uint32_t stream, uint64_t offset)
{
	struct open_exchange *exchange = exchanges_find(&protocol->open, stream);

	if (direction == PROTOCOL_REQUESTS)
		parser_end_request(protocol, exchange, offset);
	else if (exchange && !exchange->request_ended)
		parser_end_response_early(protocol, exchange);
	else
		parser_end_response(protocol, exchange);
}

static void end_block(struct protocol *protocol, enum protocol_direction direction, uint64_t offset)
{
	struct side *side = &state_of(protocol)->sides[direction];
	uint32_t stream = side->block_stream;

	inflate(protocol, direction, (const uint8_t *)"", 0, true);
	if (side->block_is_head && direction == PROTOCOL_REQUESTS) {
		side->head->is_undecoded = side->blind;
		if (side->blind)
			side->head->method_length = side->head->target_length = 0;
		parser_head(protocol, side->head, "HTTP/2", handle_of(protocol, stream));
	} else if (side->block_is_head) {
		/* A field that could not be decoded may have been Content-Encoding. */
		parser_status(protocol, exchanges_find(&protocol->open, stream), side->status,
			      side->compressed || !side->hpack);
	}
	if (side->block_ends_stream)
		end_stream(protocol, direction, stream, offset);
	if (side->blind)
		hpack_free(&side->hpack);
	head_release(&side->head);
	side->block_stream = 0;
}

static bool carries_block(const struct frame *frame)
{
	return frame->type == NGHTTP2_HEADERS || frame->type == NGHTTP2_PUSH_PROMISE ||
	       frame->type == NGHTTP2_CONTINUATION;
}

static bool is_padded(const struct frame *frame)
{
	return is_known(frame) && frame->flags & frame_rules[frame->type].flags & PADDED;
}

static size_t prefix_size(const struct frame *frame)
{
	if (!is_known(frame))
		return 0;
	return is_padded(frame) + frame_rules[frame->type].prefix +
	       (frame->type == NGHTTP2_HEADERS && frame->flags & NGHTTP2_FLAG_PRIORITY ? 5 : 0);
}

static bool begin_frame(struct protocol *protocol, enum protocol_direction direction,
			uint64_t offset)
{
	struct http2 *http2 = state_of(protocol);
	struct side *side = &http2->sides[direction];
	struct frame *frame = &side->frame;

	*frame = read_frame(side->gathered);
	if (!http2->from_start && frame->type != NGHTTP2_PRIORITY_UPDATE && !is_plausible(frame))
		return false;
	frame->stream &= STREAM_MASK;
	if (prefix_size(frame) > frame->length)
		return false;
	if (side->block_stream)
		return frame->type == NGHTTP2_CONTINUATION && frame->stream == side->block_stream;
	if (!carries_block(frame))
		return true;
	return frame->type != NGHTTP2_CONTINUATION && frame->stream &&
	       begin_block(protocol, direction, offset);
}

static void refuse_streams_after(struct protocol *protocol, uint32_t last_stream)
{
	struct exchanges *open = &protocol->open;

	while (open->count && exchanges_at(open, open->count - 1)->stream > last_stream)
		parser_abort(protocol, exchanges_at(open, open->count - 1),
			     PROTOCOL_RESET_BY_SERVER);
}

static void reset_stream(struct protocol *protocol, enum protocol_direction direction,
			 uint32_t stream)
{
	struct open_exchange *exchange = exchanges_find(&protocol->open, stream);

	if (direction == PROTOCOL_REQUESTS)
		parser_abort(protocol, exchange, PROTOCOL_RESET_BY_CLIENT);
	/* A server resets each stream that it answers early, but the body may be on its way. */
	else if (exchange && !exchange->answered_early)
		parser_abort(protocol, exchange, PROTOCOL_RESET_BY_SERVER);
}

/* In unsigned arithmetic, as a client may grant more than a window can hold. */
static void use_window(int32_t *used, uint32_t bytes)
{
	*used = (int32_t)((uint32_t)*used + bytes);
}

static void follow_windows(struct protocol *protocol, enum protocol_direction direction)
{
	struct http2 *http2 = state_of(protocol);
	const struct side *side = &http2->sides[direction];
	const struct frame *frame = &side->frame;
	bool is_data = direction == PROTOCOL_RESPONSES && frame->type == NGHTTP2_DATA;

	if (!is_data && (direction != PROTOCOL_REQUESTS || frame->type != NGHTTP2_WINDOW_UPDATE))
		return;
	struct open_exchange *exchange = exchanges_find(&protocol->open, frame->stream);
	uint32_t bytes = is_data ? frame->length : -(big_endian(side->gathered, 4) & STREAM_MASK);

	if (exchange)
		use_window(&exchange->window_used, bytes);
	if (is_data || !frame->stream)
		use_window(&http2->window_used, bytes);
}

static void read_settings(struct http2 *http2, struct input *input)
{
	struct side *side = &http2->sides[PROTOCOL_REQUESTS];

	while (input_gather(input, side->gathered, &side->gathered_length, SETTING_SIZE)) {
		if (big_endian(side->gathered, 2) == NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE)
			http2->stream_window = big_endian(side->gathered + 2, 4);
		side->gathered_length = 0;
	}
}

static bool awaits_window(const struct protocol *protocol)
{
	const struct http2 *http2 = state_of(protocol);
	struct exchanges open = protocol->open;

	if (!http2->from_start || !open.count)
		return false;
	if (http2->window_used >= NGHTTP2_INITIAL_CONNECTION_WINDOW_SIZE)
		return true;
	for (size_t i = 0; i < open.count; i++)
		if (exchanges_at(&open, i)->window_used < (int64_t)http2->stream_window)
			return false;
	return true;
}

static void end_frame(struct protocol *protocol, enum protocol_direction direction, uint64_t offset)
{
	struct side *side = &state_of(protocol)->sides[direction];
	const struct frame *frame = &side->frame;

	follow_windows(protocol, direction);
	if (carries_block(frame) && frame->flags & END_HEADERS)
		end_block(protocol, direction, offset);
	else if (frame->type == NGHTTP2_DATA && frame->flags & END_STREAM)
		end_stream(protocol, direction, frame->stream, offset);
	else if (frame->type == NGHTTP2_RST_STREAM)
		reset_stream(protocol, direction, frame->stream);
	else if (frame->type == NGHTTP2_GOAWAY && direction == PROTOCOL_RESPONSES)
		refuse_streams_after(protocol, big_endian(side->gathered, 4) & STREAM_MASK);
	side->part = PART_HEADER;
	side->gathered_length = 0;
}

static void read_content(struct protocol *protocol, enum protocol_direction direction,
			 struct input *input)
{
	struct side *side = &state_of(protocol)->sides[direction];
	struct input taken = input_take(input, side->left);

	side->left -= taken.length;
	if (side->frame.type == NGHTTP2_DATA)
		parser_body(protocol, exchanges_find(&protocol->open, side->frame.stream),
			    direction, taken.data, taken.length);
	else if (carries_block(&side->frame) && taken.length)
		inflate(protocol, direction, taken.data, taken.length, false);
	else if (side->frame.type == NGHTTP2_SETTINGS && direction == PROTOCOL_REQUESTS &&
		 taken.data)
		read_settings(state_of(protocol), &taken);
}

/* Reads to the end of a frame or of the input. Any part after the header may be empty. */
static bool read_parts(struct protocol *protocol, enum protocol_direction direction,
		       struct input *input)
{
	struct side *side = &state_of(protocol)->sides[direction];

	if (side->part == PART_HEADER) {
		if (!input->data)
			return false;
		if (!input_gather(input, side->gathered, &side->gathered_length, FRAME_HEADER_SIZE))
			return true;
		if (!begin_frame(protocol, direction, input->offset - FRAME_HEADER_SIZE))
			return false;
		side->gathered_length = 0;
		side->part = PART_PREFIX;
	}
	if (side->part == PART_PREFIX) {
		size_t size = prefix_size(&side->frame);

		if (!input->data)
			return false;
		if (!input_gather(input, side->gathered, &side->gathered_length, size))
			return true;
		side->padding = is_padded(&side->frame) ? side->gathered[0] : 0;
		if (size + side->padding > side->frame.length)
			return false;
		side->left = side->frame.length - size - side->padding;
		side->part = PART_CONTENT;
	}
	if (side->part == PART_CONTENT) {
		read_content(protocol, direction, input);
		if (side->left)
			return true;
		side->left = side->padding;
		side->part = PART_PADDING;
	}
	side->left -= input_take(input, side->left).length;
	if (!side->left)
		end_frame(protocol, direction, input->offset);
	return true;
}

static bool step(struct protocol *protocol, enum protocol_direction direction, struct input *input)
{
	struct http2 *http2 = state_of(protocol);
	struct side *side = &http2->sides[direction];
	bool opens_stream;

	if (direction == PROTOCOL_REQUESTS && http2->preface_left) {
		http2->preface_left -= input_take(input, http2->preface_left).length;
		return true;
	}
	if (!side->aligned)
		side->aligned =
			input->data && are_frames(input->data, input->length, &opens_stream);
	if (side->aligned)
		return read_parts(protocol, direction, input);
	side->blind = true;
	input_take(input, input->length);
	return true;
}

static uint64_t skippable(const struct protocol *protocol, enum protocol_direction direction)
{
	const struct side *side = &state_of(protocol)->sides[direction];

	return side->part == PART_CONTENT && side->frame.type == NGHTTP2_DATA ? side->left : 0;
}

static void forget(struct protocol *protocol)
{
	struct http2 *http2 = state_of(protocol);

	for (size_t i = 0; i < 2; i++) {
		hpack_free(&http2->sides[i].hpack);
		head_release(&http2->sides[i].head);
	}
	*http2 = (struct http2){0};
}

static size_t memory(const struct protocol *protocol)
{
	const struct side *sides = state_of(protocol)->sides;

	return hpack_memory(sides[0].hpack) + hpack_memory(sides[1].hpack) +
	       (!!sides[0].head + !!sides[1].head) * sizeof(struct head);
}

static void rest(struct protocol *protocol)
{
	struct side *sides = state_of(protocol)->sides;

	for (size_t i = 0; i < 2; i++)
		if (!sides[i].block_stream)
			hpack_rest(&sides[i].hpack);
}

static bool has_tables(const struct protocol *protocol)
{
	return state_of(protocol)->sides[0].hpack || state_of(protocol)->sides[1].hpack;
}

static void drop_tables(struct protocol *protocol)
{
	struct side *sides = state_of(protocol)->sides;

	for (size_t i = 0; i < 2; i++) {
		hpack_free(&sides[i].hpack);
		sides[i].blind = true;
	}
}

const struct framing http2_framing = {
	.opens = opens,
	.start = start,
	.step = step,
	.skippable = skippable,
	.forget = forget,
	.memory = memory,
	.awaits_window = awaits_window,
	.rest = rest,
	.has_tables = has_tables,
	.drop_tables = drop_tables,
};
