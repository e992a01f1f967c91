/* What a search of one file yields: the places where probes can go. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SITES_MAX 128

/* Both are plain uprobes, as a uretprobe would kill a process that switches or moves its stacks. */
enum site_kind {
	SITE_ENTRY, /* the argument registers are as the caller set them */
	SITE_EXIT,  /* the return register holds the result. In Go, a RET */
};

/* Where a probe's `id=argN` is: a pointer to the string. */
struct site_argument {
	bool present;
	bool indirect;		  /* the pointer is in memory, at register + displacement */
	int16_t register_offset;  /* in struct pt_regs */
	int32_t displacement;	  /* added to the register, if indirect */
	int16_t go_length_offset; /* in Go, the register that holds the length; else -1 */
};

struct site {
	/* Indexes in `libraries` and in that library's functions. Unused for a user's probe. */
	uint8_t library, function;
	enum site_kind kind;
	uint64_t file_offset;
	uint64_t semaphore_file_offset; /* of a USDT probe, or 0 */
	bool emulated; /* the kernel emulates this instruction instead of single-stepping it */
	struct site_argument argument;
};

struct sites {
	size_t count;
	struct site list[SITES_MAX];
	/* What is in the file and cannot be probed, with the reason; or "". */
	char warning[512];
	char usdt_probes[2048]; /* each PROVIDER:NAME that fits, with spaces between */
	bool tls_is_partial;	/* a function that reads or writes plaintext has no sites */
	/* The file has no TLS that can be read, and holds the marker of `marked_library`. */
	bool has_marker;
	uint8_t marked_library;
};
