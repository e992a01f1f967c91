/*
 * Finds where probes can go in an executable or a library. The file comes from a traced process
 * and is untrusted, so it is parsed in a child that holds no privilege.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INSPECT_SITES_MAX 128

enum site_function {
	SITE_SSL_HANDSHAKE, /* SSL_do_handshake */
	SITE_SSL_READ,
	SITE_SSL_READ_EX,
	SITE_SSL_WRITE,
	SITE_SSL_WRITE_EX,
	SITE_SSL_WRITE_EX2,
	SITE_SSL_FREE,		  /* entry only */
	SITE_SSL_HANDSHAKE_BEGIN, /* SSL_do_handshake, where a tail call hides its exit */
	SITE_GO_TLS_READ,	  /* crypto/tls.(*Conn).Read */
	SITE_GO_TLS_WRITE,     /* crypto/tls.(*Conn).Write; entry only, as it writes all or fails */
	SITE_GO_SERVE_HTTP,    /* net/http.serverHandler.ServeHTTP; entry only */
	SITE_GO_TLS_HANDSHAKE, /* its serverHandshake and its clientHandshake; entry only */
	SITE_PHP_STARTUP,      /* the USDT probe php:request__startup */
	SITE_USER_USDT,	       /* --entry, --done or --visible */
	SITE_USER_UPROBE,
	SITE_FUNCTION_COUNT,
};

/* Both are plain uprobes. A uretprobe would kill a process that switches or moves its stacks. */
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
	enum site_function function;
	enum site_kind kind;
	uint64_t file_offset;
	uint64_t semaphore_file_offset; /* of a USDT probe, or 0 */
	bool emulated; /* the kernel emulates this instruction instead of single-stepping it */
	struct site_argument argument;
};

struct inspection {
	bool is_go;
	size_t site_count;
	struct site sites[INSPECT_SITES_MAX];
	/* What is in the file and cannot be probed, with the reason; or "". */
	char warning[512];
	char usdt_probes[2048]; /* each PROVIDER:NAME that fits, with spaces between */
	bool has_rustls;
	bool tls_is_partial; /* one of its read or write functions has no sites */
};

bool inspection_has(const struct inspection *inspection, enum site_function function);
bool inspection_reads_tls(const struct inspection *inspection);
bool site_moves_plaintext(enum site_function function);
/* The name that a programmer knows it by. */
const char *site_function_name(enum site_function function);

/* Finds every built-in site in the file. A function has all of its sites or none. 0 or -errno. */
int inspect_builtin(int fd, struct inspection *inspection);
/* The words for one of its errors: "it is damaged, or took too long to read". */
const char *inspect_failure(int status);

/* usdt:FILE:PROVIDER:NAME or uprobe:FILE:SYMBOL, with an optional ,id=argN */
struct probe_spec {
	bool is_usdt;
	char file[4096];
	char provider[128];
	char name[512];
	int id_argument; /* or -1 */
};

/* Both return 0, or -errno with one line of cause and remedy, which lists the probes on offer. */
int probe_spec_parse(const char *text, struct probe_spec *spec, char *error, size_t error_size);
int inspect_spec(int fd, const struct probe_spec *spec, struct inspection *inspection, char *error,
		 size_t error_size);
