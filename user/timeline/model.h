/*
 * The timeline's own types. A callback through one proxy is three exchanges:
 *
 *     edge --tries--> upstream --callee--> inner
 *
 * The proxy received the first and sent the second; the app received the third. If the inner one's
 * process is a proxy too, it has tries of its own. All times are monotonic, and 0 is "not seen".
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/events.h"
#include "protocol/preamble.h"
#include "timeline/arrivals.h"
#include "timeline/fingerprint.h"
#include "timeline/limits.h"
#include "timeline/timeline.h"

/* Keys are the kernel's counters and pids, which no sender chooses. */
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)*(const uint64_t *)(key))
#include <uthash.h>
#include <utlist.h>

enum {
	READS,
	WRITES
};

#define STATUS_UNKNOWN 1 /* a response whose headers cannot be decoded */
#define THREAD_BUCKETS 1024
#define EVENT_BUCKETS 1024

struct stamp {
	uint64_t mono_ns, thread;
	struct thread_times times;
};

struct process {
	uint64_t tgid;
	uint32_t pid, refs;
	char name[16];
	bool is_proxy, is_go, has_entry_probe;

	/* Of a proxy; see match.h. */
	struct exchange *requests, *unmatched;
	struct conn *dials;
	unsigned dial_count;
	bool keeps_targets, rewrites_targets;
	uint64_t opaque_mono_ns; /* its last upstream write that could not be read */
	struct {
		uint64_t began_mono_ns;
		int status;
		char method[24];
	} stray; /* its last answered upstream request that matched no request */

	UT_hash_handle hh;
};

/* What a connection goes through before its first plaintext. */
struct opening {
	struct preamble preamble;
	uint32_t first_seq;
	uint64_t last_read_mono_ns;
	uint64_t data_read_mono_ns; /* the first read of ciphertext after the handshake */
	bool is_bound, has_read;
};

struct conn {
	uint64_t id, peer_id; /* the peer is the other end of an upstream connection */
	uint32_t refs;
	enum conn_side side;
	struct process *process; /* NULL until one accepts or uses it */
	struct event_address client, server;
	char *path;

	uint64_t syn_mono_ns, established_mono_ns, accepted_mono_ns;
	uint64_t dialed_mono_ns; /* upstream: connect was called */
	uint64_t hello_mono_ns, tls_mono_ns, tls_unread_ns;
	uint64_t left_mono_ns; /* the peer's FIN or reset */
	uint64_t closed_mono_ns, used_mono_ns;
	bool is_old, is_midway, is_decrypted, was_reset, is_gone, is_dial, has_request, is_counted;
	bool has_plaintext, has_handshake;
	bool owes_body;	     /* its latest request has not been read to its end */
	bool is_written_off; /* its next request has had a record, unread */
	uint8_t losses;

	struct opening *opening;
	struct protocol *protocol;
	uint32_t protocol_bytes;
	uint64_t offset[2], fed[2];
	uint64_t first_byte_mono_ns; /* of its first plaintext, with the read of it */
	struct stamp first_read;

	struct arrivals arrivals;
	uint32_t read_seq;  /* the socket has been read up to here */
	uint32_t plain_seq; /* about here starts the ciphertext of the next plaintext */

	struct exchange *exchanges; /* every living one, oldest first */
	struct conn *prev, *next;   /* by last use */
	struct conn *dial_prev, *dial_next;
	UT_hash_handle hh;
};

/* What is needed to write marks, once a callback's record is out. */
struct receipt {
	uint64_t serial; /* 0 where the record was not reported */
	int64_t wall_offset_ns;
	uint64_t event_key;
	uint8_t given; /* a bit for each enum probe_kind that needs no mark */
	bool exists;
};

/* Of a handler's thread. An event's time is 0 where there was none. */
struct waits {
	struct wait_event longest, latest;
	uint64_t woke_mono_ns; /* from the latest */
};

/* Who holds an exchange. It is freed when nobody does. */
enum holder {
	HELD_BY_PARSER = 1 << 0,
	HELD_BY_CALLER = 1 << 1,
	HELD_BY_MATCH = 1 << 2,
	HELD_BY_THREAD = 1 << 3,
	HELD_FOR_RECORD = 1 << 4, /* an edge exchange that is not written yet */
	HELD_FOR_MARKS = 1 << 5,  /* a try that the app has yet to read */
	HELD_FOR_NOW = 1 << 6,	  /* by a function that may make the others let go */
};

/* A request and its response, as one socket saw them. */
struct exchange {
	struct timeline *timeline;
	struct conn *conn;
	struct process *process;
	unsigned holders;
	bool is_first; /* on its connection */
	bool has_head, expects_continue, is_compressed;
	bool is_lost;	   /* some of its events are missing */
	bool is_ambiguous; /* a request with a try that cannot be told from another's; or that try
			    */
	bool is_blind;	   /* a request that the proxy may have forwarded unseen */
	bool is_shared;	   /* its thread served another request meanwhile */
	bool is_answered_early, is_serving, is_wanted, was_expired;
	bool has_twin;
	bool connected_early, has_had_candidates, is_stray; /* of a try; see match.c */
	uint32_t stream;
	uint64_t stream_offset;
	uint64_t born_mono_ns;

	const char *protocol;
	char *path; /* of a received request */
	size_t path_length;
	struct stamp began; /* the first read; of a try, the first write */
	uint64_t thread;    /* that read the head */
	uint64_t first_byte_mono_ns, last_byte_mono_ns, continued_mono_ns;

	int status;
	uint64_t answer_length;
	struct stamp answered; /* the response's last write so far; of a try, its last arrival */
	enum hop_result result;
	uint64_t ended_mono_ns;

	struct exchange *caller, *callee, *tries;
	unsigned try_count;

	struct stamp entry;
	enum entry entry_kind;
	uint64_t probe_mono_ns[PROBE_COUNT];
	struct waits *waits;
	struct receipt receipt;

	/* Of an edge exchange. */
	uint64_t serial, due_mono_ns, event_key;
	struct provider_reading *reading;
	const struct provider_facts *facts;
	int64_t attempt;

	struct exchange *prev, *next; /* by age */
	struct exchange *conn_prev, *conn_next, *match_prev, *match_next, *try_next;
	struct exchange *thread_prev, *thread_next, *serving_prev, *serving_next;
	struct exchange *due_prev, *due_next, *event_prev, *event_next;
	struct fingerprint print;
	char short_path[64];
};

/* The bytes that are being fed to a parser. */
struct feed {
	struct conn *conn;
	struct stamp stamp;	/* its time is 0 outside a feed */
	uint64_t read_mono_ns;	/* when they were read from the socket */
	uint64_t fed, offset;	/* where they start, for the parser and in the stream */
	uint32_t seq, last_seq; /* where they start and end on the wire; inexact under TLS */
	bool is_request;
};

struct timeline {
	struct timeline_options options;
	char host[RECORD_HOST_SIZE];
	uint64_t now_mono_ns;
	struct feed feed;

	struct conn *conns, *conns_by_use;
	size_t conn_count, parser_bytes;
	struct process *processes, nobody; /* the process of a connection that none has accepted */
	struct exchange *exchanges, *due, *serving;
	size_t exchange_count;
	struct exchange *threads[THREAD_BUCKETS], *by_event[EVENT_BUCKETS];
	struct early_flow {
		uint64_t flow;
		struct arrivals arrivals;
	} early_flows[EARLY_FLOWS];

	struct attempts *attempts;
	struct workers *workers;
	struct notes *notes;
	uint64_t last_serial, unbound_probes, swept_mono_ns, doubt_until_mono_ns;
	uint32_t kernel_lost;
};

/* Whether plaintext may have passed through a function that could not be probed. */
static inline bool tls_is_partial(const struct timeline *timeline)
{
	return timeline->options.shared && timeline->options.shared->tls_is_partial;
}

static inline bool exchange_is_try(const struct exchange *exchange)
{
	return exchange->conn->side == SIDE_UPSTREAM;
}

static inline bool exchange_is_proxied(const struct exchange *exchange)
{
	return !exchange_is_try(exchange) && exchange->process->is_proxy;
}

static inline bool exchange_is_at_app(const struct exchange *exchange)
{
	return !exchange_is_try(exchange) && !exchange->process->is_proxy;
}

#define NEVER UINT64_MAX

static inline uint64_t earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t or_never(uint64_t mono_ns)
{
	return mono_ns ? mono_ns : NEVER;
}

static inline int64_t wall_us(uint64_t mono_ns, int64_t wall_offset_ns)
{
	return mono_ns ? (int64_t)(mono_ns + (uint64_t)wall_offset_ns) / 1000 : NUMBER_NULL;
}

/* There is no way to go on without memory, and the limits keep the need for it small. */
static inline void *timeline_alloc(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		abort();
	return memory;
}
