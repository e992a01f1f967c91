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

/* Each has a NAME_starts below. HTTP/2 is first, since its preface also reads as a request line. */
#define PROTOCOLS(ROW) ROW(http2) ROW(http1) ROW(fastcgi) ROW(uwsgi) ROW(ajp)

/*
 * The functions below take this many of a client's first bytes, of which `count` have come and the
 * rest are zero. A text may come a letter at a time. A binary protocol has to show a whole header,
 * since a database's first message starts with a length, which can be any number.
 */
#define PROTOCOLS_START_BYTES 24

#ifdef __bpf__
#define RULE static inline __attribute__((always_inline)) bool
#define UNROLLED _Pragma("unroll")
#else
#define RULE static inline bool
#define UNROLLED
#endif

/* Whether the bytes that have come agree with a literal. It has no branches for the verifier. */
RULE protocols_agree(const __u8 *bytes, __u32 count, const char *literal, const __u32 length)
{
	__u64 differences = 0;

	UNROLLED
	for (__u32 i = 0; i < length; i++)
		differences |= (__u64)(bytes[i] ^ (__u8)literal[i]) << 8 * i;
	return !(differences << (count < 8 ? 64 - 8 * count : 0));
}

#define STARTS(literal) protocols_agree(bytes, count, literal, sizeof(literal) - 1)
#define HAS(at, literal) protocols_agree(bytes + (at), 8, literal, sizeof(literal) - 1)

RULE http2_starts(const __u8 *bytes, __u32 count)
{
	return STARTS("PRI * HT");
}

/* Capitals, a space and a path. A Redis command has no path. */
RULE http1_starts(const __u8 *bytes, __u32 count)
{
	if (STARTS("POST /") || STARTS("GET /") || STARTS("PUT /") || STARTS("HEAD /") ||
	    STARTS("PATCH /") || STARTS("DELETE /") || STARTS("OPTIONS "))
		return true;
	UNROLLED
	for (int i = 0; i < PROTOCOLS_START_BYTES - 1; i++)
		if ((bytes[i] < 'A' || bytes[i] > 'Z') && bytes[i] != '-')
			return i >= 3 && bytes[i] == ' ' &&
			       (bytes[i + 1] == '/' ||
				(i <= 7 && (HAS(i + 1, "http:/") || HAS(i + 1, "https:/"))));
	return false;
}

/* BEGIN_REQUEST, which has an id and 8 bytes; or GET_VALUES, which has no id and asks for a name.
 */
RULE fastcgi_starts(const __u8 *bytes, __u32 count)
{
	return count >= 8 && ((HAS(0, "\1\1") && (bytes[2] | bytes[3]) && HAS(4, "\0\10")) ||
			      (HAS(0, "\1\11\0\0\0") && bytes[5] > 2 && !bytes[7]));
}

RULE protocols_is_name_byte(__u8 byte)
{
	return (__u8)((byte | 32) - 'a') < 26 || (__u8)(byte - '0') < 10 || byte == '_' ||
	       byte == '-' || byte == '.';
}

/* The bytes that uwsgi_starts needs: the header, a name's length and the start of that name. */
#define UWSGI_START_BYTES 14
#define UWSGI_MODIFIER_MAX 30

/*
 * A modifier that names the app's language, the size of the variables, and a zero. Many lengths
 * look like that, so the first variable must have a name, too.
 */
RULE uwsgi_starts(const __u8 *bytes, __u32 count)
{
	__u32 size = bytes[1] | bytes[2] << 8, name_length = bytes[4];

	if (count < UWSGI_START_BYTES || bytes[0] > UWSGI_MODIFIER_MAX || bytes[3] || bytes[5] ||
	    name_length < 3 || size < name_length + 4)
		return false;
	UNROLLED
	for (__u32 i = 0; i < UWSGI_START_BYTES - 6; i++)
		if (!protocols_is_name_byte(bytes[6 + i]))
			return i == name_length;
	return true;
}

#define AJP_START_BYTES 12

/* A CPing, or a request with its method and the name of the sender's protocol. */
RULE ajp_starts(const __u8 *bytes, __u32 count)
{
	(void)count;
	return HAS(0, "\22\64") &&
	       (HAS(2, "\0\1\12") || (bytes[4] == 2 && !bytes[6] && HAS(8, "HTTP")));
}

/* Any of them may follow a PROXY header, v1 or v2. */
RULE proxy_header_starts(const __u8 *bytes, __u32 count)
{
	return STARTS("PROXY ") || STARTS("\r\n\r\n\0\r\nQ");
}

/* `count` is at least 1. */
RULE protocols_start(const __u8 *bytes, __u32 count)
{
#define OR_STARTS(name) || name##_starts(bytes, count)
	return proxy_header_starts(bytes, count) PROTOCOLS(OR_STARTS);
#undef OR_STARTS
}

#undef HAS
#undef STARTS
#undef UNROLLED
#undef RULE
