/*
 * An exchange is one request and its answer, as one socket saw them. A callback that passes through
 * one proxy is three exchanges, each in a role of its own:
 *
 *     proxy_request --tries--> upstream_try --callee--> app_request
 *
 * The proxy received the first and sent the second, and the app received the third. Behind a second
 * proxy, the callee is another proxy_request. With no proxy there is only the app_request. The
 * exchange that came in on a traced port also has an `edge`, which is what its record needs.
 */
#pragma once

#include "provider/provider.h"
#include "record/record.h"
#include "timeline/model/conn.h"
#include "timeline/model/fingerprint.h"

#define STATUS_UNKNOWN 1 /* an answer whose headers cannot be read or decoded */

enum exchange_role {
	EXCHANGE_AT_PROXY,
	EXCHANGE_TRY,
	EXCHANGE_AT_APP,
	EXCHANGE_ROLE_COUNT
};

/* What is lost with a request, the least first. See join/stake.h. */
enum stake {
	STAKE_UNKNOWN,
	STAKE_NONE,	/* it is known to be no callback */
	STAKE_SELECTED, /* likewise, but it is judged, as under --path or --all-requests */
	STAKE_CALLBACK, /* it may be one */
};

struct request {
	uint32_t stream; /* in HTTP/2; else 0 */
	uint64_t offset; /* of its first byte, among the connection's */
	bool has_head, expects_continue;
	bool is_undecoded;    /* its HTTP/2 headers; see join/borrowing.h */
	bool is_from_browser; /* by a header that no provider sends */
	const char *protocol;
	struct stamp began; /* the first read of it; of a try, the first write */
	uint64_t first_byte_mono_ns, last_byte_mono_ns; /* reached the kernel */
	uint64_t last_read_mono_ns; /* of its head or, once that is whole, of its body */
	uint64_t continued_mono_ns; /* it was sent a 100 Continue */
	struct ping ping;	    /* that was answered before it */
	struct fingerprint print;
	char *path; /* not terminated; NULL in a try with no `reading` */
	size_t path_length;
	char short_path[64];
};

struct answer {
	int status; /* 0 until it has a final one */
	bool is_compressed;
	bool is_early;	  /* it ended while the request's body was still coming */
	bool is_in_doubt; /* what was written may be no answer; see conn/cipher.h */
	uint64_t length;
	uint64_t began_mono_ns; /* it got its final status */
	struct stamp latest;	/* its last write so far; of a try, its last arrival */
};

/* The first firing of each of --entry, --done and --visible. */
struct firings {
	uint64_t mono_ns[PROBE_COUNT];
	enum entry entry;
};

/* What is needed to write a callback's marks, once its record is out. See join/marks.h. */
struct receipt {
	bool exists;
	uint8_t given;	      /* a bit for each enum probe_kind that needs no mark */
	uint64_t number : 48; /* of its label */
	uint64_t serial;      /* 0 where --path left the record out */
	int64_t wall_offset_ns;
	uint64_t event_key;
};

struct exchange {
	enum exchange_role role;
	struct conn *conn;
	struct process *process;
	struct edge *edge;	     /* NULL unless it came in on a traced port */
	struct upstream_try *caller; /* the try that sent it, if that is known */

	struct request request;
	struct answer answer;
	enum hop_result result; /* HOP_NULL while it is open */
	uint64_t ended_mono_ns;
	enum truth reused; /* its connection had carried an earlier request */
	bool is_first;	   /* on its connection */
	bool is_lost;	   /* some of its events are missing */
	bool is_in_parser;
	bool may_be_proxys;    /* it is an app's so far; see join/roles.h */
	bool is_opaque;	       /* its bytes cannot be read, and only their times are known */
	bool awaits_plaintext; /* it is a sketch, and its connection has begun TLS */
	bool was_expired;      /* it has been open for OPEN_MAX_NS once already */
	uint8_t stake;	       /* an enum stake, once no pending request can tell it */

	struct firings firings;
	struct receipt receipt;

	/* Kept by lifetime.c. */
	struct {
		uint64_t since_mono_ns; /* it was made, or last renewed */
		uint32_t bytes;		/* in the model's count */
		uint16_t block_size;
		bool is_under_review;
		struct exchange *review_next;
	} life;
	struct exchange *prev, *next, *conn_prev, *conn_next;
};

/* A request that a proxy received. */
struct proxy_request {
	struct exchange exchange;
	struct upstream_try *tries; /* in the order of their starts */
	unsigned try_count;
	bool is_ambiguous;  /* one of its tries cannot be told from another request's */
	bool is_blind;	    /* the proxy may have forwarded it in a way that was not seen */
	bool may_have_left; /* something that cannot be matched went upstream just after its read */
	bool has_twin;	    /* an identical request overlapped it, soon after a loss */

	bool is_matching; /* it is among its proxy's `requests` */
	bool is_seeking;  /* and among its `seekers` */
	struct proxy_request *prev, *next, *seeker_prev, *seeker_next;
};

/* One try by a proxy to pass a request on. */
struct upstream_try {
	struct exchange exchange;
	struct proxy_request *source; /* the request that it forwards, once that is known */
	struct exchange *callee;      /* the same request, as the server on this host read it */
	struct upstream_try *next_try;
	bool keeps_receipt; /* until the callee reads it, and takes the receipt over */

	struct provider_reading *reading; /* its headers, where its source may lack them */

	bool is_ambiguous;	 /* it may belong to a request that has ended */
	bool connected_early;	 /* its connection may be older than its source */
	bool has_had_candidates; /* some request could have been its source */
	bool is_stray;		 /* none could */

	bool is_matching; /* it is among its proxy's `unmatched`, or its `opaque_tries` */
	struct upstream_try *prev, *next;
};

/* What a handler's thread waited for. An event's time is 0 where there was none. */
struct waits {
	struct wait_event longest, latest;
	uint64_t woke_mono_ns;	      /* from the latest */
	uint64_t handed_back_mono_ns; /* when another thread last woke its event loop, or 0 */
	/* As `latest` and `woke_mono_ns`, but a look needs these even once the peer has left. */
	struct wait_event last;
	uint64_t last_woke_mono_ns;
};

/* A request that an app received. */
struct app_request {
	struct exchange exchange;
	uint64_t thread;    /* that read its head */
	struct stamp entry; /* the entry probe's firing */
	struct waits *waits;
	struct request_calls *calls; /* NULL if it has none; see calls/calls.h */
	bool is_shared;		     /* its thread served another request meanwhile */
	bool is_suspect;	     /* of a block; kept by emit/blocks.c */

	bool is_on_thread;	  /* kept by join/threads.c */
	bool is_serving;	  /* kept by emit/workers.c */
	uint32_t absences_serial; /* likewise: of those that count it while it is packed, or 0 */
	struct app_request *thread_prev, *thread_next, *serving_prev, *serving_next;
	uint64_t path_hash;
	uint64_t freed_mono_ns; /* the pool's thread that answered it was busy until then, or 0 */
	uint64_t searched_mono_ns; /* a look last searched the calls for it; kept by look/now.c */
};

/* What a request on a traced port needs for its record. */
struct edge {
	struct exchange *exchange;
	uint64_t serial; /* gives the order in which requests began to be read */
	struct label label;

	/* Kept by conn/pacing.c: the rest of the body was waiting for the app to ask for it. */
	uint64_t unasked_ns;	  /* in all, before the wait that is still open */
	uint64_t unasked_mono_ns; /* that one's start, or 0 */

	uint32_t body_bytes;   /* its part of the model's `unread_body_bytes`; kept by lifetime.c */
	uint16_t header_bytes; /* of all its headers, up to UINT16_MAX */

	/* Kept by join/pending.c. */
	bool is_pending;      /* its record is neither written nor counted as lost */
	uint64_t due_mono_ns; /* when to stop waiting for the sender, or 0 */
	struct edge *due_prev, *due_next;

	/* Kept by join/identity.c. */
	bool is_wanted;	   /* by --path */
	bool is_body_cut;  /* its reading has been told to keep no more */
	bool has_borrowed; /* a try's head stands in for its undecoded one */
	struct provider_reading *reading;
	const struct provider_facts *facts; /* in `reading`; without that, a block of their own */
	int64_t attempt;
	uint64_t event_key;
	struct edge *event_prev, *event_next;
};

/* Each gives the exchange in that role, or NULL if it has another role or is NULL. */
static inline struct proxy_request *exchange_at_proxy(const struct exchange *exchange)
{
	return exchange && exchange->role == EXCHANGE_AT_PROXY ? (struct proxy_request *)exchange
							       : NULL;
}

static inline struct upstream_try *exchange_as_try(const struct exchange *exchange)
{
	return exchange && exchange->role == EXCHANGE_TRY ? (struct upstream_try *)exchange : NULL;
}

static inline struct app_request *exchange_at_app(const struct exchange *exchange)
{
	return exchange && exchange->role == EXCHANGE_AT_APP ? (struct app_request *)exchange
							     : NULL;
}

static inline bool exchange_is_pending(const struct exchange *exchange)
{
	return exchange->edge && exchange->edge->is_pending;
}
