/* What each protocol's file has to supply, and what it can use. Private to protocol/. */
#pragma once

#include <string.h>

#include "bpf/protocols.h"
#include "protocol/exchanges.h"
#include "protocol/head.h"
#include "protocol/sink.h"

/* Every protocol is recognised, or ruled out, by this many bytes. */
#define OPENING_MAX 32
/*
 * Room for the state of any one protocol, so that a connection is one allocation. A parser can be
 * moved, so the state may point to the protocol itself, and to nothing else inside it.
 */
#define FRAMING_STATE_SIZE 288

enum opening {
	OPENING_NO,
	OPENING_MAYBE,
	OPENING_YES
};

/* Bytes on their way through a parser. */
struct input {
	const uint8_t *data; /* NULL where they were not captured */
	size_t length;
	uint64_t offset; /* of the first of them */
};

struct protocol;

/* One protocol. */
struct framing {
	/* Whether a request starts with these bytes. `first`: they are the connection's first. */
	enum opening (*opens)(const uint8_t *data, size_t length, bool first);
	/* The next request bytes passed `opens`. The state is zeroed, or as `forget` left it. */
	void (*start)(struct protocol *protocol, bool first);
	/* Takes at least a byte, unless it changes the protocol's state. False: framing is lost. */
	bool (*step)(struct protocol *protocol, enum protocol_direction direction,
		     struct input *input);
	uint64_t (*skippable)(const struct protocol *protocol, enum protocol_direction direction);
	/* Frees what the state holds, and drops every unfinished message. */
	void (*forget)(struct protocol *protocol);
	size_t (*memory)(const struct protocol *protocol);
	/* Whether the oldest exchange's response ends when the server closes. May be NULL. */
	bool (*ends_at_close)(const struct protocol *protocol);
	bool (*answer_is_adrift)(const struct protocol *protocol); /* may be NULL */
	bool (*awaits_window)(const struct protocol *protocol);	   /* may be NULL */
	/* Shrinks what the state holds, and loses nothing. May be NULL. */
	void (*rest)(struct protocol *protocol);
	/* Both are NULL unless it has header tables. */
	bool (*has_tables)(const struct protocol *protocol);
	void (*drop_tables)(struct protocol *protocol);
};

#define DECLARE_FRAMING(name) extern const struct framing name##_framing;
PROTOCOLS(DECLARE_FRAMING)

struct protocol {
	const struct protocol_sink *sink;
	union {
		void *context; /* of the call in progress */
		uint64_t
			self_words; /* while unpinned: a bit for each that points to the protocol */
	};
	const struct framing *framing; /* the last one recognised */
	uint64_t fed[2];
	struct exchanges open;
	enum protocol_state state;
	bool at_first_byte; /* nothing was missed, and nothing recognised or ruled out yet */
	uint8_t held_length;
	uint8_t held[OPENING_MAX]; /* bytes that may yet open a request */
	_Alignas(uint64_t) unsigned char framing_state[FRAMING_STATE_SIZE];
};

/* Tells the sink of a new request. Past the limit it aborts it at once, and returns NULL. */
struct open_exchange *parser_begin(struct protocol *protocol, uint32_t stream, uint64_t offset);
/* Tells the sink of a request that cannot be followed. */
void parser_refuse(struct protocol *protocol, uint32_t stream, uint64_t offset);

/* Pass on the current field, and the whole head. `handle` may be NULL. */
static inline void parser_field(struct protocol *protocol, struct head *head, void *handle)
{
	head_send_field(head, protocol->sink, protocol->context, handle);
}

static inline void parser_head(struct protocol *protocol, struct head *head, const char *name,
			       void *handle)
{
	head_send(head, name, protocol->sink, protocol->context, handle);
}

/* A message that only asks whether the server is there, or its answer. */
void parser_ping(struct protocol *protocol, enum protocol_direction direction);

/* These take a NULL exchange, and do nothing then. */
void parser_body(struct protocol *protocol, struct open_exchange *exchange,
		 enum protocol_direction direction, const uint8_t *data, size_t length);
void parser_body_wanted(struct protocol *protocol, struct open_exchange *exchange, bool is_wanted);
void parser_end_request(struct protocol *protocol, struct open_exchange *exchange, uint64_t offset);
void parser_status(struct protocol *protocol, struct open_exchange *exchange, int status,
		   bool compressed);
void parser_end_response(struct protocol *protocol, struct open_exchange *exchange);
/* The same while the body is still coming. The exchange may stay open until its request ends. */
void parser_end_response_early(struct protocol *protocol, struct open_exchange *exchange);
void parser_abort(struct protocol *protocol, struct open_exchange *exchange,
		  enum protocol_abort why);

/* The bytes of body that follow an answer's head, given those that it declares; or -1. */
static inline int64_t answer_length(const struct open_exchange *exchange, int status,
				    int64_t declared)
{
	return exchange->is_head || status == 101 || status == 204 || status == 304 ? 0 : declared;
}

/* Splits off the first `limit` bytes, or all if there are fewer. */
static inline struct input input_take(struct input *input, uint64_t limit)
{
	struct input taken = *input;

	if (taken.length > limit)
		taken.length = limit;
	if (input->data)
		input->data += taken.length;
	input->length -= taken.length;
	input->offset += taken.length;
	return taken;
}

/* Gathers captured bytes until `buffer` has `size` of them, and says whether it has. */
static inline bool input_gather(struct input *input, uint8_t *buffer, uint8_t *used, size_t size)
{
	struct input taken = input_take(input, size - *used);

	memcpy(buffer + *used, taken.data, taken.length);
	*used += taken.length;
	return *used == size;
}

static inline uint32_t big_endian(const uint8_t *bytes, size_t count)
{
	uint32_t value = 0;

	for (size_t i = 0; i < count; i++)
		value = value << 8 | bytes[i];
	return value;
}

/* Judges by a protocol's rule in bpf/protocols.h, which is sure after `needed` bytes. */
static inline enum opening opening_by(bool (*starts)(const __u8 *bytes, __u32 count), size_t needed,
				      const uint8_t *data, size_t length)
{
	uint8_t first[PROTOCOLS_START_BYTES] = {0};
	size_t count = length < sizeof(first) ? length : sizeof(first);

	if (starts(memcpy(first, data, count), count))
		return OPENING_YES;
	return length < needed ? OPENING_MAYBE : OPENING_NO;
}

static inline enum opening opening_with(const uint8_t *data, size_t length, const char *prefix,
					size_t prefix_length)
{
	if (memcmp(data, prefix, length < prefix_length ? length : prefix_length) != 0)
		return OPENING_NO;
	return length < prefix_length ? OPENING_MAYBE : OPENING_YES;
}
