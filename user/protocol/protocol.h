/*
 * Turns one connection's plaintext into requests and responses, in whichever protocol of
 * bpf/protocols.h its first bytes show. It does no I/O and knows no time: the caller passes what it
 * knows of the bytes as the context, and its sink gets that back.
 */
#pragma once

#include "protocol/sink.h"

struct protocol;

/* `midway`: the connection is older than the attach, so its first bytes may start no message. */
struct protocol *protocol_new(const struct protocol_sink *sink, bool midway);

/* Makes no call to the sink. */
void protocol_free(struct protocol *protocol);

/*
 * `data` is NULL for bytes that were moved but not captured (sendfile, a bulk body). Inside a body
 * of known length that costs nothing. Elsewhere in an HTTP/1 body or response, the message goes
 * adrift: it ends at its last chunk, the peer's next message or the close. Otherwise the framing is
 * lost, and is found again at the next feed that starts a request.
 */
void protocol_feed(struct protocol *protocol, void *context, enum protocol_direction direction,
		   const uint8_t *data, size_t length);

/* An unknown number of bytes went missing, in either direction. Aborts every open exchange. */
void protocol_lose(struct protocol *protocol, void *context);

/* The server closed: ends a response that only the close delimits. Others stay open. */
void protocol_close(struct protocol *protocol, void *context);

/* Whether the open response may be whole already, with its end in bytes that were not captured. */
bool protocol_answer_is_adrift(const struct protocol *protocol);

/* Whether the open response declares no end, so that only the server's close is one. */
bool protocol_answer_awaits_close(const struct protocol *protocol);

/* Whether the client's flow control lets none of the open responses go on. */
bool protocol_awaits_window(const struct protocol *protocol);

/* How many of the next bytes in that direction are body that framing does not need to see. */
uint64_t protocol_skippable(const struct protocol *protocol, enum protocol_direction direction);

enum protocol_state protocol_state(const struct protocol *protocol);

/* Heap bytes that this parser holds now, so that the caller can bound their sum. */
size_t protocol_memory(const struct protocol *protocol);

/* Each open exchange's handle becomes what `replace` returns for it. NULL means to hear no more. */
void protocol_replace_handles(struct protocol *protocol,
			      void *(*replace)(void *context, void *handle), void *context);

/* Shrinks a parser that may get no bytes for a while. It loses nothing. */
void protocol_rest(struct protocol *protocol);

/* Whether it follows HTTP/2; and whether it holds a header table of that. */
bool protocol_multiplexes(const struct protocol *protocol);
bool protocol_has_tables(const struct protocol *protocol);
/* Frames are still followed after this, but later headers cannot be decoded. */
void protocol_drop_tables(struct protocol *protocol);

/*
 * A parser is one block from malloc, of this size. Between protocol_unpin and protocol_pin, its
 * bytes may be moved to another such block, and it must not be used.
 */
size_t protocol_size(void);
void protocol_unpin(struct protocol *protocol);
void protocol_pin(struct protocol *protocol);
