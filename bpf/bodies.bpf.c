/* Reads just enough of an answer's framing to know where its body ends. See bodies.h. */
#include "bpf/task.h"

#define HEAD_STEPS_MAX 64
#define BLOCK_BYTES 48
#define MID_LINE (1ULL << 31)	 /* in a state of bodies_step */
#define BODY_BYTES_MAX (1 << 30) /* so that offsets can be compared */
#define FRAME_HEADER_BYTES 9
#define FRAME_BYTES_MIN 1024 /* a smaller frame is cheaper to copy than to leave out */

enum {
	FRAME_DATA = 0,
	FRAME_HEADERS = 1,
	FRAME_OTHER = 2,
	FRAME_TYPE_MAX = 0x10, /* PRIORITY_UPDATE */
	FLAG_PADDED = 8
};

/* Eight bytes of text as a number, the first in the highest place. */
#define WORD(text)                                                                                 \
	((__u64)(text)[0] << 56 | (__u64)(text)[1] << 48 | (__u64)(text)[2] << 40 |                \
	 (__u64)(text)[3] << 32 | (__u64)(text)[4] << 24 | (__u64)(text)[5] << 16 |                \
	 (__u64)(text)[6] << 8 | (__u64)(text)[7])
/* Whether a word is this text, in either letter case. */
#define IS_TEXT(word, text) (((word) | (WORD(text) & 0x4040404040404040) >> 1) == WORD(text))

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return bpf_be64_to_cpu(word);
}

/* Returns how far it is to the next line, or 0 if that starts after this block. */
static __always_inline __u32 find_line(const __u64 words[BLOCK_BYTES / 8])
{
	const __u64 ones = 0x0101010101010101;

#pragma unroll
	for (int i = 0; i < BLOCK_BYTES / 8; i++) {
		__u64 others = words[i] ^ '\n' * ones;
		__u64 found = (others - ones) & ~others & 0x80 * ones;

		/* The bits below the first line feed's have a 1 for each byte up to it. */
		if (found)
			return 8 * i + (((found - 1) & ~found & ones) * ones >> 56);
	}
	return 0;
}

/* Returns the number that ends a line, after one space; or 0. */
__noinline int bodies_read_length(__u64 address)
{
	__u8 text[12] = {};
	__u64 length = 0;

	bpf_probe_read_user(text, sizeof(text), (void *)address);
#pragma unroll
	for (__u32 i = 1; i < sizeof(text); i++) {
		if ((__u8)(text[i] - '0') > 9)
			return text[0] == ' ' && text[i] == '\r' ? least(length, BODY_BYTES_MAX)
								 : 0;
		length = 10 * length + text[i] - '0';
	}
	return 0;
}

/*
 * Takes one step through a head, with one read, as that is most of the cost. In `state`, the low
 * half is how far the head has been read, and the high half the length that it has declared.
 * Returns the next state; at the head's end, that state's negative; and 0 if the body's length
 * cannot be known.
 */
__noinline long bodies_step(__u64 head, __u64 state)
{
	__u64 words[BLOCK_BYTES / 8] = {}, address = head + (state & (MID_LINE - 1));

	bpf_probe_read_user(words, sizeof(words), (void *)address);
	__u64 first = state & MID_LINE ? 0 : bpf_be64_to_cpu(words[0]);

	if (first >> 48 == ('\r' << 8 | '\n'))
		return -(long)(state + 2);
	if (IS_TEXT(first, "transfer"))
		return 0;
	if (IS_TEXT(first, "content-") && IS_TEXT(bpf_be64_to_cpu(words[1]), "length: ")) {
		if (state >> 32)
			return 0;
		state |= (__u64)bodies_read_length(address + sizeof("content-length")) << 32;
	}
	__u32 line = find_line(words);

	return line ? (state & ~MID_LINE) + line : (state | MID_LINE) + BLOCK_BYTES;
}

/* Only at the edge is the start of a body read, for an acknowledgement. */
static __always_inline __u32 bytes_read_of_body(const struct copy *copy, __u32 length)
{
	return copy->is_at_edge ? least(length, EVENT_ANSWER_BYTES) : 0;
}

static __always_inline void read_head(struct copy *copy)
{
	struct bodies *bodies = &copy->bodies;
	__u64 head = copy->piece.base, status = word_at(head + 8) >> 24;
	long state = 0;

	/* With some other statuses there is no body, whatever the head declares. */
	if (word_at(head) >> 8 != WORD("HTTP/1.1") >> 8 ||
	    (status != WORD(" 200 OK ") >> 24 && status != WORD(" 206 OK ") >> 24))
		return;
	for (int i = 0; i < HEAD_STEPS_MAX; i++) {
		state = bodies_step(head, state);
		if (state <= 0)
			break;
	}
	__u32 head_bytes = -state, length = -state >> 32;

	if (state >= 0 || head_bytes > least(copy->piece.length, copy->left))
		return;
	bodies->from = bodies->until + head_bytes + bytes_read_of_body(copy, length);
	bodies->until += head_bytes + length;
}

/* The collector has to see a padded frame's first byte, so that frame is copied whole. */
static __always_inline void take_flags(struct bodies *bodies, __u8 flags)
{
	if ((__u8)bodies->header == FRAME_DATA && flags & FLAG_PADDED)
		bodies->header |= FRAME_OTHER;
}

/* `stream` is the last byte of its number. */
static __always_inline void take_frame(struct copy *copy, __u8 stream)
{
	struct bodies *bodies = &copy->bodies;
	__u32 length = bodies->header >> 8, type = bodies->header & 255, copied = length;
	__u16 bit = 1 << stream / 2 % 16;

	if (type == FRAME_HEADERS)
		bodies->begun &= ~bit;
	if (type == FRAME_DATA && length >= FRAME_BYTES_MIN && stream % 2) {
		copied = bodies->begun & bit ? 0 : bytes_read_of_body(copy, length);
		bodies->begun |= length >= EVENT_ANSWER_BYTES ? bit : 0;
	}
	bodies->from = bodies->until + copied;
	bodies->until += length;
	bodies->header_bytes = 0;
	if (type > FRAME_TYPE_MAX) {
		bodies->framing = FRAMING_UNKNOWN;
		bodies->from = bodies->until;
	}
}

static __always_inline void read_frame(struct copy *copy)
{
	struct bodies *bodies = &copy->bodies;
	__u32 at = bodies->until - (__u32)copy->event.offset;
	bool is_whole = !bodies->header_bytes &&
			at + FRAME_HEADER_BYTES <= least(copy->piece.length, copy->left);
	void *address = (void *)(copy->piece.base + at);
	struct {
		__be32 start;
		__u8 flags, stream[4];
	} __attribute__((packed)) header = {};
	__u32 size = is_whole ? sizeof(header) : 1;

	if (!copy->heads_left-- || bpf_probe_read_user(&header, size, address)) {
		bodies->framing = FRAMING_UNKNOWN;
		return;
	}
	bodies->from = bodies->until += size;
	if (is_whole) {
		bodies->header = bpf_ntohl(header.start);
		take_flags(bodies, header.flags);
		take_frame(copy, header.stream[3]);
		return;
	}
	__u8 byte = bpf_ntohl(header.start) >> 24;

	if (bodies->header_bytes < sizeof(bodies->header))
		bodies->header = bodies->header << 8 | byte;
	else if (bodies->header_bytes == sizeof(bodies->header))
		take_flags(bodies, byte);
	if (++bodies->header_bytes == FRAME_HEADER_BYTES)
		take_frame(copy, byte);
}

__noinline int bodies_read(bool is_head)
{
	struct thread *thread = thread_of(current_tid());

	if (thread && is_head)
		read_head(&thread->copy);
	else if (thread)
		read_frame(&thread->copy);
	return 0;
}
