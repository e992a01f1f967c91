/* What a parser tells its caller, and the limits on that. */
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

enum protocol_state {
	PROTOCOL_SEARCHING, /* no request recognised yet, or not since framing was lost */
	PROTOCOL_FOLLOWING,
	PROTOCOL_UPGRADED, /* after 101 or CONNECT; all further bytes are ignored */
	PROTOCOL_FOREIGN,  /* seen from its start, and no protocol that is read; likewise ignored */
};

/* A request's line and headers, once they are whole. Pointers last for the call only. */
struct protocol_head {
	const char *protocol; /* static, and as a record shows it: "HTTP/1.1" */
	const char *method;   /* "" where unknown */
	const char *path;     /* as protocol/target.h leaves it; not terminated */
	size_t path_length;
	uint64_t target_hash;	/* of path and query; the same in every protocol */
	int64_t content_length; /* -1 where not declared */
	bool expects_continue;
	bool is_undecoded; /* HTTP/2, with its table unknown: no method or path, and few headers */
	uint16_t remote_port; /* the sender's, where the protocol passes it on; else 0 */
};

enum protocol_abort {
	PROTOCOL_RESET_BY_CLIENT, /* HTTP/2 RST_STREAM, FastCGI ABORT_REQUEST */
	PROTOCOL_RESET_BY_SERVER,
	PROTOCOL_FRAMING_LOST, /* a gap, or a limit; the exchange's end cannot be known */
};

/*
 * Each call gets the context that was passed with the bytes in hand.
 *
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
	/* Names are in lower case, and CGI's HTTP_X_Y comes as x-y. */
	void (*request_header)(void *context, void *handle, const char *name, size_t name_length,
			       const char *value, size_t value_length);
	void (*request_head)(void *context, void *handle, const struct protocol_head *head);
	/* Framing removed. `data` is NULL for bytes that were not captured. */
	void (*request_body)(void *context, void *handle, const uint8_t *data, size_t length);
	void (*request_end)(void *context, void *handle, uint64_t last_offset);
	/* Once for each 1xx, then for the final status; 101 is final. 0 where it is unknown. */
	void (*response_head)(void *context, void *handle, int status, bool compressed);
	void (*response_body)(void *context, void *handle, const uint8_t *data, size_t length);
	void (*response_end)(void *context, void *handle);
	void (*aborted)(void *context, void *handle, enum protocol_abort why);
	/*
	 * May be NULL. If not, it stands in for response_end while the request's body is still
	 * coming: a WAF's 403 can precede the event id, and the server then reads on to discard the
	 * body. request_body goes on, and the handle's last call is request_end or aborted, if the
	 * sender ever finishes.
	 */
	void (*response_early)(void *context, void *handle);
	/*
	 * May be NULL. In AJP a proxy sends each piece of a body only when the app asks for it.
	 * False: the request is unfinished, and waits for the app. True: the app has asked.
	 */
	void (*body_wanted)(void *context, void *handle, bool is_wanted);
	/*
	 * May be NULL. A client has asked whether the server is there, or has had its answer: AJP's
	 * CPing, FastCGI's GET_VALUES. A proxy holds its request back in between.
	 */
	void (*ping)(void *context, enum protocol_direction direction);
};
