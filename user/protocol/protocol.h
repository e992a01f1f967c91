/*
 * Turns one connection's plaintext into requests and responses: HTTP/1, HTTP/2 or FastCGI, told
 * apart by the first bytes. It does no I/O and knows no time; the caller knows when the bytes
 * that it is feeding were moved.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A longer target or header value is cut, and a header with a longer name is left out. */
#define PROTOCOL_TARGET_MAX 1024
#define PROTOCOL_VALUE_MAX 1024
#define PROTOCOL_NAME_MAX 80
/* Open requests on one connection. Each further one begins, and is aborted at once. */
#define PROTOCOL_EXCHANGES_MAX 1024
/* Of those, the ones that were answered early. Past it the oldest is aborted. */
#define PROTOCOL_EARLY_MAX 16
/* An HTTP/2 peer that asks for a larger header table has unknown headers from there on. */
#define PROTOCOL_HPACK_TABLE_MAX (64 * 1024)

enum protocol_direction {
	PROTOCOL_REQUESTS,
	PROTOCOL_RESPONSES,
};

/* A request's line and headers, once they are whole. Pointers last for the call only. */
struct protocol_head {
	const char *protocol; /* static: "HTTP/1.0", "HTTP/1.1", "HTTP/2" or "FastCGI" */
	const char *method;   /* "" where unknown: an HTTP/2 connection joined midway */
	const char *path;     /* no scheme, authority, query or fragment; not terminated */
	size_t path_length;
	uint64_t target_hash;	/* of path and query; the same in every protocol */
	int64_t content_length; /* -1 where not declared */
	bool expects_continue;
	uint16_t remote_port; /* FastCGI's REMOTE_PORT, or 0 */
};

enum protocol_abort {
	PROTOCOL_RESET_BY_CLIENT, /* HTTP/2 RST_STREAM, FastCGI ABORT_REQUEST */
	PROTOCOL_RESET_BY_SERVER,
	PROTOCOL_FRAMING_LOST, /* a gap, or a limit; the exchange's end cannot be known */
};

/*
 * request_begin returns the caller's handle for the exchange, or NULL to hear no more of it. The
 * other calls get that handle. After response_end or aborted, it is never used again.
 *
 * An offset counts the bytes fed in that direction so far, those that were not captured included.
 * request_begin comes during the feed that holds the request's first byte or, while the protocol
 * is still being recognised, a few bytes later. It does not come for bytes that are no request.
 * `first_offset` is the count before the request's first byte, `last_offset` that after its last.
 * A malformed request gets no request_head or no request_end, but still gets the server's answer.
 * A response can end before its request has. No call may feed, close or free the parser.
 */
struct protocol_sink {
	/* `stream` is the HTTP/2 stream id, else 0. */
	void *(*request_begin)(void *context, uint32_t stream, uint64_t first_offset);
	/* Names are lower case; FastCGI's HTTP_X_Y and CONTENT_TYPE come as x-y and content-type.
	 */
	void (*request_header)(void *exchange, const char *name, size_t name_length,
			       const char *value, size_t value_length);
	void (*request_head)(void *exchange, const struct protocol_head *head);
	/* Framing removed. `data` is NULL for bytes that were not captured. */
	void (*request_body)(void *exchange, const uint8_t *data, size_t length);
	void (*request_end)(void *exchange, uint64_t last_offset);
	/* Once for each 1xx, then for the final status; 101 is final. 0 where it is unknown. */
	void (*response_head)(void *exchange, int status, bool compressed);
	void (*response_body)(void *exchange, const uint8_t *data, size_t length);
	void (*response_end)(void *exchange);
	void (*aborted)(void *exchange, enum protocol_abort why);
	/*
	 * May be NULL. If not, it stands in for response_end while the request's body is still
	 * coming: a WAF's 403 can precede the event id, and the server then reads on to discard the
	 * body. request_body goes on, and the handle's last call is request_end or aborted, if the
	 * sender ever finishes.
	 */
	void (*response_early)(void *exchange);
};

struct protocol;

/* `midway`: the connection is older than the attach, so its first bytes may start no message. */
struct protocol *protocol_new(const struct protocol_sink *sink, void *context, bool midway);

/* Makes no call to the sink. */
void protocol_free(struct protocol *protocol);

/*
 * `data` is NULL for bytes that were moved but not captured (sendfile, a bulk body). Inside a body
 * of known length that costs nothing. Elsewhere in an HTTP/1 body or response, the message goes
 * adrift: it ends at its last chunk, the peer's next message or the close. Otherwise the framing is
 * lost, and is found again at the next feed that starts a request.
 */
void protocol_feed(struct protocol *protocol, enum protocol_direction direction,
		   const uint8_t *data, size_t length);

/* An unknown number of bytes went missing, in either direction. Aborts every open exchange. */
void protocol_lose(struct protocol *protocol);

/* The server closed: ends a response that only the close delimits. Others stay open. */
void protocol_close(struct protocol *protocol);

/* Whether the open response may be whole already, with its end in bytes that were not captured. */
bool protocol_answer_is_adrift(const struct protocol *protocol);

/* How many of the next bytes in that direction are body that framing does not need to see. */
uint64_t protocol_skippable(const struct protocol *protocol, enum protocol_direction direction);

enum protocol_state {
	PROTOCOL_SEARCHING, /* no request recognised yet, or not since framing was lost */
	PROTOCOL_FOLLOWING,
	PROTOCOL_UPGRADED, /* after 101 or CONNECT; all further bytes are ignored */
	PROTOCOL_FOREIGN,  /* seen from its start, and none of the three; likewise ignored */
};

enum protocol_state protocol_state(const struct protocol *protocol);

/* Heap bytes that this parser holds now, so that the caller can bound their sum. */
size_t protocol_memory(const struct protocol *protocol);
