/* All that discover/, elf/, attach/ and doctor/ know of one TLS library or runtime. */
#pragma once

#include <stdbool.h>

#include "bpf/role_events.h"

#define LIBRARY_FILES_MAX 8
#define LIBRARY_FUNCTIONS_MAX 12

/* Where a library's functions are looked up by name. */
enum library_lookup {
	LIBRARY_BY_SYMBOL,   /* the symbol tables of a file that is not a Go program */
	LIBRARY_BY_GO_TABLE, /* a Go program's table of functions */
	LIBRARY_BY_USDT,     /* the USDT notes, where a name is PROVIDER:NAME */
};

struct library_function {
	const char *name;
	int arguments; /* how many argument registers its program reads */
	/*
	 * What it does for TLS, which its program gets as its cookie; TLS_NONE if it is a
	 * handler's entry. Functions that share a `call` are probed together or not at all.
	 */
	enum tls_call call;
	const char *program; /* in bpf/ */
	/* Its exits are probed too, with TLS_AT_EXIT in the cookie; and it only if they are found.
	 */
	bool needs_exits;
	/* For a handler's entry: what `doctor` gives as the source of received_at. */
	const char *stamp_source;
	/* What its call shows of an Apache's role, which its program gets as its cookie. */
	enum role_sign sign;
};

struct search;

struct library {
	const char *name; /* in messages */
	/* Its TLS package, for messages, if that is compiled into programs and has no file. */
	const char *tls_package;
	/*
	 * Patterns for the base names of its shared objects. A process's executable is always
	 * searched, so a library that is only ever linked in needs none.
	 */
	const char *files[LIBRARY_FILES_MAX];
	/* Text among a file's constants that shows that an unreadable library is linked in. */
	const char *marker;
	enum library_lookup lookup;
	/* A library with none is a TLS library that hooklag can name, and cannot read. */
	struct library_function functions[LIBRARY_FUNCTIONS_MAX];
	/* Chooses its sites, where each function's own entry and exits will not serve; or NULL. */
	void (*add_sites)(struct search *search);
};

static inline int library_function_count(const struct library *library)
{
	int count = 0;

	while (count < LIBRARY_FUNCTIONS_MAX && library->functions[count].name)
		count++;
	return count;
}

static inline bool library_is_unreadable(const struct library *library)
{
	return !library_function_count(library);
}

static inline bool library_function_moves_plaintext(const struct library_function *function)
{
	return function->call >= TLS_READ;
}

static inline bool library_function_reads(const struct library_function *function)
{
	return function->call >= TLS_READ && function->call < TLS_WRITE;
}
