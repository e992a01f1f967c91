/* One HTTP/1 message at a time in each direction, through llhttp. Private to http1.c. */
#pragma once

#include <llhttp.h>

#include "protocol/parser.h"

#define UNTIL_CLOSE UINT64_MAX

struct side {
	llhttp_t parser; /* first, so that a callback finds the side */
	struct head *head;
	uint64_t body_left; /* of the body, or of the chunk */
	uint64_t tail;	    /* the latest bytes, while it is adrift */
	bool in_message;
	/* Its end cannot be found, as framing lay in bytes that were not captured. */
	bool is_adrift;
	bool uncaptured; /* llhttp is being given zeroes in place of such bytes */
	bool compressed;
};

struct http1 {
	struct side sides[2];
	/* Requests past PROTOCOL_EXCHANGES_MAX. They are counted to keep the answers in step. */
	uint64_t refused;
	bool body_withheld; /* the sender asked for 100 Continue, and has sent no body yet */
};

_Static_assert(sizeof(struct http1) <= FRAMING_STATE_SIZE, "FRAMING_STATE_SIZE is too small");

static inline struct http1 *state_of(const struct protocol *protocol)
{
	return (struct http1 *)protocol->framing_state;
}

/* NULL for a request that was refused, or answered before its end. */
static inline struct open_exchange *being_read(struct protocol *protocol)
{
	if (!protocol->open.count || state_of(protocol)->refused)
		return NULL;
	return exchanges_at(&protocol->open, protocol->open.count - 1);
}

static inline struct open_exchange *being_answered(struct protocol *protocol)
{
	struct open_exchange *oldest = exchanges_at(&protocol->open, 0);

	return protocol->open.count && !oldest->answered_early ? oldest : NULL;
}

static inline bool is_interim(const llhttp_t *parser)
{
	return parser->status_code / 100 == 1 && parser->status_code != 101;
}

static inline bool leaves_http(const llhttp_t *parser, const struct open_exchange *exchange)
{
	return parser->status_code == 101 ||
	       (exchange && exchange->is_connect && parser->status_code / 100 == 2);
}

enum progress {
	MESSAGE_GOES_ON,
	MESSAGE_ENDED,
	MESSAGE_MALFORMED,
	MESSAGE_UNSEEN
};

bool http1_message_begin(struct protocol *protocol, enum protocol_direction direction);
void http1_message_end(struct side *side);

/* Takes bytes up to the message's end. MESSAGE_UNSEEN: it needs some that were not captured. */
enum progress http1_message_parse(struct side *side, struct input *input);

/* Takes all the bytes as body. The message has ended if they end as a chunked one does. */
enum progress http1_message_drift(struct protocol *protocol, enum protocol_direction direction,
				  struct input *input);
