#include "protocol/protocol.h"

#include <stdlib.h>

#include "base/array.h"
#include "protocol/parser.h"

#define FRAMING_OF(name) &name##_framing,
static const struct framing *const framings[] = {PROTOCOLS(FRAMING_OF)};

struct protocol *protocol_new(const struct protocol_sink *sink, bool midway)
{
	/* glibc's calloc bypasses the per-thread cache, and a proxy connects for each request. */
	struct protocol *protocol = malloc(sizeof(*protocol));

	if (protocol)
		*protocol = (struct protocol){.sink = sink, .at_first_byte = !midway};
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

static bool is_ignored(const struct protocol *protocol)
{
	return protocol->state == PROTOCOL_UPGRADED || protocol->state == PROTOCOL_FOREIGN;
}

static void lose_framing(struct protocol *protocol)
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

void protocol_lose(struct protocol *protocol, void *context)
{
	protocol->context = context;
	lose_framing(protocol);
}

static void follow(struct protocol *protocol, enum protocol_direction direction, struct input input)
{
	/* While requests are being searched for, the open ones can still be answered. */
	while (input.length && (protocol->state == PROTOCOL_FOLLOWING ||
				(direction == PROTOCOL_RESPONSES && protocol->open.count)))
		if (!protocol->framing->step(protocol, direction, &input))
			lose_framing(protocol);
}

static enum opening recognise(const uint8_t *data, size_t length, bool first,
			      const struct framing **framing)
{
	for (size_t i = 0; i < ARRAY_SIZE(framings); i++) {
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
		lose_framing(protocol);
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

void protocol_feed(struct protocol *protocol, void *context, enum protocol_direction direction,
		   const uint8_t *data, size_t length)
{
	struct input input = {data, length, protocol->fed[direction]};

	protocol->context = context;
	protocol->fed[direction] += length;
	if (!length || is_ignored(protocol))
		return;
	if (direction == PROTOCOL_REQUESTS && protocol->state == PROTOCOL_SEARCHING)
		search(protocol, input);
	else
		follow(protocol, direction, input);
}

void protocol_close(struct protocol *protocol, void *context)
{
	protocol->context = context;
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

bool protocol_answer_awaits_close(const struct protocol *protocol)
{
	return protocol->framing && protocol->framing->ends_at_close &&
	       protocol->framing->ends_at_close(protocol) && !protocol_answer_is_adrift(protocol);
}

bool protocol_awaits_window(const struct protocol *protocol)
{
	return protocol->framing && protocol->framing->awaits_window &&
	       protocol->framing->awaits_window(protocol);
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

void protocol_replace_handles(struct protocol *protocol,
			      void *(*replace)(void *context, void *handle), void *context)
{
	for (size_t i = 0; i < protocol->open.count; i++) {
		struct open_exchange *exchange = exchanges_at(&protocol->open, i);

		if (exchange->handle)
			exchange->handle = replace(context, exchange->handle);
	}
}

void protocol_rest(struct protocol *protocol)
{
	exchanges_shrink(&protocol->open);
	if (protocol->framing && protocol->framing->rest)
		protocol->framing->rest(protocol);
}

bool protocol_multiplexes(const struct protocol *protocol)
{
	return protocol->framing && protocol->framing->has_tables;
}

bool protocol_has_tables(const struct protocol *protocol)
{
	return protocol_multiplexes(protocol) && protocol->framing->has_tables(protocol);
}

void protocol_drop_tables(struct protocol *protocol)
{
	if (protocol_multiplexes(protocol))
		protocol->framing->drop_tables(protocol);
}

size_t protocol_size(void)
{
	return sizeof(struct protocol);
}

#define STATE_WORDS (FRAMING_STATE_SIZE / sizeof(void *))
_Static_assert(STATE_WORDS <= 64, "self_words needs a bit for each word of the state");

void protocol_unpin(struct protocol *protocol)
{
	const void *self = protocol;

	protocol->self_words = 0;
	for (size_t i = 0; i < STATE_WORDS; i++) {
		unsigned char *word = protocol->framing_state + i * sizeof(self);

		if (memcmp(word, &self, sizeof(self)) != 0)
			continue;
		protocol->self_words |= 1ULL << i;
		memset(word, 0, sizeof(self));
	}
}

void protocol_pin(struct protocol *protocol)
{
	const void *self = protocol;

	for (uint64_t words = protocol->self_words; words; words &= words - 1)
		memcpy(protocol->framing_state + __builtin_ctzll(words) * sizeof(self), &self,
		       sizeof(self));
	protocol->context = NULL;
}
