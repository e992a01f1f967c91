/*
 * bodies.bpf.c finds the part of a large answer that nobody reads, so that only its length is sent.
 * The collector's hints come too late for that, unless an answer has megabytes.
 */
#pragma once

/* An HTTP/1 answer that starts with fewer bytes in one piece is cheaper to copy than to look at. */
#define BODIES_START_BYTES_MIN 4000
#define BODIES_HEADS_MAX 255 /* of frames, in one call */

enum framing {
	FRAMING_UNKNOWN,
	FRAMING_HTTP1_DUE, /* an answer may start at `until` */
	FRAMING_HTTP1,
	FRAMING_HTTP2, /* the rest of a frame's header starts at `until` */
};

/* Offsets are those of a connection's answers, and wrap. */
struct bodies {
	__u32 from, until; /* the bytes between these need no copy */
	__u32 header;	   /* the first four bytes of a frame's header, while it comes in parts */
	__u16 begun; /* a bit for each stream, by its number, whose body's start has been copied */
	__u8 framing, header_bytes;
};

/* Reads a head or a frame's header in the piece of the thread's copy, at `until`, which moves on.
 */
int bodies_read(bool is_head);
