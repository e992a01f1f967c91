#include "tests/fuzz/framing.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "protocol/protocol.h"

/* Freed at its last call, so that ASan catches any later one. */
struct exchange {
	struct exchange *prev, *next;
	uint64_t first_offset;
	bool has_head, has_ended, has_status, is_answered;
};

static struct exchange *open_exchanges;
static uint64_t request_bytes;
static unsigned begun;
static volatile uint8_t last_byte;

static void touch(const void *data, size_t length)
{
	if (data && length)
		last_byte = ((const uint8_t *)data)[0] ^ ((const uint8_t *)data)[length - 1];
}

static void release(struct exchange *exchange)
{
	DL_DELETE(open_exchanges, exchange);
	free(exchange);
}

static void *on_begin(void *context, uint32_t stream, uint64_t first_offset)
{
	(void)context;
	(void)stream;
	assert(first_offset < request_bytes);
	if (++begun % 7 == 0)
		return NULL;

	struct exchange *exchange = calloc(1, sizeof(*exchange));

	exchange->first_offset = first_offset;
	DL_APPEND(open_exchanges, exchange);
	return exchange;
}

static void on_header(void *context, void *handle, const char *name, size_t name_length,
		      const char *value, size_t value_length)
{
	assert(!((struct exchange *)handle)->has_head);
	assert(name_length && name_length <= PROTOCOL_NAME_MAX);
	assert(value_length <= PROTOCOL_VALUE_MAX);
	touch(name, name_length);
	touch(value, value_length);
}

static void on_head(void *context, void *handle, const struct protocol_head *head)
{
	struct exchange *exchange = handle;

	assert(!exchange->has_head);
	assert(strlen(head->method) < 24 && head->content_length >= -1);
	assert(!memchr(head->path, '?', head->path_length));
	exchange->has_head = true;
}

static void on_request_body(void *context, void *handle, const uint8_t *data, size_t length)
{
	struct exchange *exchange = handle;

	assert(exchange->has_head && !exchange->has_ended && length);
	touch(data, length);
}

static void on_request_end(void *context, void *handle, uint64_t last_offset)
{
	struct exchange *exchange = handle;

	assert(exchange->has_head && !exchange->has_ended);
	assert(last_offset > exchange->first_offset && last_offset <= request_bytes);
	exchange->has_ended = true;
	if (exchange->is_answered)
		release(exchange);
}

static void on_status(void *context, void *handle, int status, bool compressed)
{
	struct exchange *exchange = handle;

	(void)compressed;
	assert(!exchange->has_status && (!status || (status >= 100 && status <= 999)));
	exchange->has_status = status / 100 != 1 || status == 101;
}

static void on_response_body(void *context, void *handle, const uint8_t *data, size_t length)
{
	struct exchange *exchange = handle;

	assert(exchange->has_status && !exchange->is_answered && length);
	touch(data, length);
}

static void on_response_end(void *context, void *handle)
{
	struct exchange *exchange = handle;

	assert(exchange->has_status && !exchange->is_answered);
	release(exchange);
}

static void on_response_early(void *context, void *handle)
{
	struct exchange *exchange = handle;

	assert(exchange->has_status && !exchange->is_answered && !exchange->has_ended);
	exchange->is_answered = true;
}

static void on_aborted(void *context, void *handle, enum protocol_abort why)
{
	(void)why;
	release(handle);
}

static void on_body_wanted(void *context, void *handle, bool is_wanted)
{
	(void)is_wanted;
	assert(!((struct exchange *)handle)->has_ended);
}

static const struct protocol_sink sink = {
	.request_begin = on_begin,
	.request_header = on_header,
	.request_head = on_head,
	.request_body = on_request_body,
	.request_end = on_request_end,
	.response_head = on_status,
	.response_body = on_response_body,
	.response_end = on_response_end,
	.aborted = on_aborted,
	.response_early = on_response_early,
	.body_wanted = on_body_wanted,
};

/* Each piece has an allocation of its own, which makes a read past its end visible. */
static void feed(struct protocol *protocol, int direction, const void *data, size_t length,
		 size_t piece_max)
{
	for (size_t at = 0; at < length; at += piece_max) {
		size_t size = length - at < piece_max ? length - at : piece_max;
		uint8_t *piece = data ? memcpy(malloc(size), (const char *)data + at, size) : NULL;

		request_bytes += direction == PROTOCOL_REQUESTS ? size : 0;
		protocol_feed(protocol, NULL, direction, piece, size);
		free(piece);
	}
}

static void skip(struct protocol *protocol, int direction, uint64_t limit)
{
	uint64_t length = protocol_skippable(protocol, direction);

	feed(protocol, direction, NULL, length < limit ? length : limit, SIZE_MAX);
}

static void feed_changed(struct protocol *protocol, const struct phrase *phrase, size_t at,
			 uint8_t byte)
{
	uint8_t *changed = memcpy(malloc(phrase->length), phrase->bytes, phrase->length);

	changed[at % phrase->length] = byte;
	feed(protocol, phrase->direction, changed, phrase->length, SIZE_MAX);
	free(changed);
}

enum action {
	PHRASE,
	PHRASE_IN_PIECES,
	PHRASE_CHANGED,
	PHRASE_CUT,
	RAW,
	UNCAPTURED,
	SKIP,
	OTHER
};

/* As the timeline does with a quiet connection's parser. */
static struct protocol *move(struct protocol *protocol)
{
	struct protocol *moved = malloc(protocol_size());

	assert(moved);
	protocol_rest(protocol);
	protocol_unpin(protocol);
	memcpy(moved, protocol, protocol_size());
	free(protocol);
	protocol_pin(moved);
	return moved;
}

/* The input is a byte for how the connection starts, and then three bytes for each action. */
void fuzz_framing(const struct phrase *phrases, size_t count, const uint8_t *data, size_t size)
{
	if (!size)
		return;

	struct protocol *protocol = protocol_new(&sink, data[0] & 1);

	request_bytes = begun = 0;
	if (!(data[0] & 2))
		feed(protocol, PROTOCOL_REQUESTS, phrases[0].bytes, phrases[0].length, SIZE_MAX);
	for (size_t at = 1; at + 3 <= size; at += 3) {
		const struct phrase *phrase = &phrases[(data[at] >> 3) % count];
		enum action action = data[at] & 7;
		int direction = data[at + 2] & 1;
		size_t number = data[at + 1];

		if (action == PHRASE || action == PHRASE_IN_PIECES) {
			feed(protocol, phrase->direction, phrase->bytes, phrase->length,
			     action == PHRASE ? SIZE_MAX : number + 1);
		} else if (action == PHRASE_CHANGED) {
			feed_changed(protocol, phrase, number, data[at + 2]);
		} else if (action == PHRASE_CUT) {
			feed(protocol, phrase->direction, phrase->bytes, number % phrase->length,
			     SIZE_MAX);
		} else if (action == RAW) {
			number = number < size - at - 3 ? number : size - at - 3;
			feed(protocol, direction, data + at + 3, number, SIZE_MAX);
			at += number;
		} else if (action == UNCAPTURED) {
			feed(protocol, direction, NULL, number, SIZE_MAX);
		} else if (action == SKIP) {
			skip(protocol, direction, number << 14);
		} else if (direction) {
			protocol_close(protocol, NULL);
		} else {
			protocol_lose(protocol, NULL);
		}
		assert(protocol_memory(protocol) < 1 << 20);
		if (data[at + 2] & 2)
			protocol = move(protocol);
	}
	protocol_lose(protocol, NULL);
	assert(!open_exchanges);
	protocol_free(protocol);
}
