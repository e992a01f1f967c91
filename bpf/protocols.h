/*
 * The protocols that hooklag reads, listed once for both sides. The kernel side copies a proxy's
 * upstream connection only if it starts as one of them, so a database's bytes are never read. User
 * space offers the bytes to NAME_framing, in user/protocol/NAME.c, in this order.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#include <stdbool.h>
#endif

/*
 * Each row has a name, and the ways in which a client's first four bytes can start. HTTP/2 comes
 * first, since its preface also reads as an HTTP/1 request line.
 */
/* clang-format off */
#define PROTOCOLS(ROW) \
	ROW(http2, STARTS('P', 'R', 'I', ' ')) \
	ROW(http1, STARTS('P', 'O', 'S', 'T') || STARTS('G', 'E', 'T', ' ') || \
		   STARTS('P', 'U', 'T', ' ') || STARTS('H', 'E', 'A', 'D') || \
		   STARTS('P', 'A', 'T', 'C') || STARTS('D', 'E', 'L', 'E') || \
		   STARTS('O', 'P', 'T', 'I')) \
	ROW(fastcgi, STARTS(1, 1, ANY, ANY) || STARTS(1, 9, 0, 0))
/* clang-format on */

#define ANY 256
#define BYTE_DIFFERS(byte, shift)                                                                  \
	((byte) == ANY ? 0 : (first ^ (__u32)(byte) << (shift)) & 255U << (shift))
#define STARTS(a, b, c, d)                                                                         \
	!((BYTE_DIFFERS(a, 24) | BYTE_DIFFERS(b, 16) | BYTE_DIFFERS(c, 8) | BYTE_DIFFERS(d, 0)) &  \
	  known)

/* `first` holds the first byte at its top. `known` masks the bytes that have come so far. */
static inline __attribute__((always_inline)) bool protocols_may_start(__u32 first, __u32 known)
{
#define OR_STARTS(name, starts) || (starts)
	/* Any of them may follow a PROXY header, v1 or v2. */
	return STARTS('P', 'R', 'O', 'X') || STARTS(13, 10, 13, 10) PROTOCOLS(OR_STARTS);
#undef OR_STARTS
}

#undef STARTS
#undef BYTE_DIFFERS
#undef ANY
