/* A protocol parser whose calls are written down as words, such as "a:begin@0 a:200 a:done". */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "protocol/protocol.h"

struct transcript_options {
	bool midway;
	bool headers; /* write down each header */
	bool early;   /* take response_early */
	bool turns;   /* write down pings, and when the app asks for a body */
	size_t cut;   /* end a feed after this many bytes of both directions; 0: nowhere */
	size_t piece; /* feed at most so many bytes at a time; 0: as they are given */
};

struct transcript {
	struct protocol *protocol;
	struct protocol_head head; /* the latest; its pointers are stale */
	size_t begun, ended, aborted, uncaptured, fed;
};

extern struct transcript transcript;

void transcript_start(struct transcript_options options);
void transcript_feed(enum protocol_direction direction, const void *data, size_t length);
/* Runs a dialogue whole, in small pieces of each size, and cut in two at every byte. */
void transcript_every_split(struct transcript_options options, void (*dialogue)(void));
/* The words since the last call. Pieces of a body are joined. */
const char *transcript_take(void);

#define ask(literal) transcript_feed(PROTOCOL_REQUESTS, literal, sizeof(literal) - 1)
#define answer(literal) transcript_feed(PROTOCOL_RESPONSES, literal, sizeof(literal) - 1)
#define assert_heard(words) assert_string_equal(transcript_take(), words)
/* Repeats a statement with the bytes whole, and then in pieces of each size up to 12. */
#define in_any_pieces(size) for (size_t size = 0; (size) <= 12; (size)++)
