/* One traced socket. conn/ fills it in, and the later stages read it. */
#pragma once

#include "protocol/protocol.h"
#include "timeline/model/arrivals.h"
#include "timeline/model/index.h"
#include "timeline/model/limits.h"
#include "timeline/model/process.h"
#include "timeline/model/spans.h"
#include "timeline/model/stamp.h"

#define CONN_PATH_BYTES ((EVENT_PATH_SIZE + 7) / 8 * 8)

enum {
	READS,
	WRITES
};

/* How far a connection's bytes have been followed. */
struct stream {
	struct opening *opening; /* until the first plaintext; see conn/opening.h */
	struct cipher *cipher;	 /* while TLS that cannot be read is timed; see conn/cipher.h */
	struct protocol *parser;
	uint64_t offset[2]; /* of the next read and the next write */
	uint64_t fed[2];    /* how much of each the parser has had */

	/* The first read of plaintext, and when the first byte of that reached the kernel. */
	struct stamp first_read;
	uint64_t first_byte_mono_ns;

	/* Kept by conn/foreign.c. */
	uint64_t turn_mono_ns; /* its current exchange began */
	uint32_t flight_bytes; /* read since its first try began */

	struct arrivals arrivals;
	uint32_t read_seq;  /* the socket has been read up to here */
	uint32_t front_seq; /* at the edge, every byte before this has come */
	uint32_t plain_seq; /* about here starts the ciphertext of the next plaintext */

	uint8_t losses;	      /* the kernel side's count, as of the last event */
	bool lacks_offset[2]; /* it was a stub, so the next event that way gives the offset */
	bool is_midway;	      /* the bytes in hand do not follow on from the connection's start */
	bool is_decrypted;    /* they come from a TLS library, and no longer from the socket */
	bool has_plaintext;   /* that library has returned some */
	bool owes_body;	      /* the latest request has not been read to its end */
};

/* An edge connection's trouble with the network or with a slow sender. See conn/wire.h. */
struct wire {
	struct spans gaps; /* some of the sender's bytes were missing, and later ones had come */
	struct spans full; /* the socket, or HTTP/2's window, would take no more of an answer */
	struct island {
		uint32_t seq, end_seq;
		uint64_t mono_ns;
	} islands[ISLANDS_MAX]; /* those later bytes, in order */
	unsigned island_count;
	bool is_socket_full, is_window_shut;
	uint32_t resent;	 /* packets, either way, that no record has counted yet */
	uint64_t repeat_mono_ns; /* the sender last repeated bytes that had come */
};

/* A request has this before it is read, so that it is known as one from a look to its record. */
struct label {
	uint64_t number;	  /* in its record's id */
	uint64_t overdue_mono_ns; /* when a look found it overdue, or 0 */
};

/* Each connection that is not packed is on one of the model's lists. See conn/quiet.h. */
enum conn_list {
	LIST_ACTIVE,
	LIST_STIRRED, /* it was unpacked, or has lost what kept it from being packed */
	LIST_SPARE,   /* quiet, with something that is known to be no callback */
	LIST_NEEDED,  /* quiet, with only what may be a callback */
	LIST_PINNED,  /* likewise, and it cannot be packed even to save it */
	LIST_COUNT
};

struct conn {
	union {
		uint64_t id;
		struct index_entry entry;
	};
	uint64_t peer_id; /* an upstream connection and its inner end name each other */
	enum conn_side side;
	struct process *process;      /* NULL until one accepts or uses it */
	struct process *peer_process; /* that held an upstream connection's inner end, or NULL */
	/* Of those two, as a pid may be reused. At the edge, the listener's until the accept. */
	struct tenant *tenant, *peer_tenant;
	struct event_address client, server;
	char *path;	/* of a unix server; CONN_PATH_BYTES */
	uint64_t realm; /* see open_event */

	uint64_t syn_mono_ns, established_mono_ns, accepted_mono_ns;
	uint64_t dialed_mono_ns; /* a proxy called connect, or pinged on reusing it */
	uint64_t hello_mono_ns;	 /* the ClientHello reached the kernel, or a proxy wrote it */
	uint64_t tls_mono_ns;	 /* the handshake ended */
	uint64_t tls_unread_ns;	 /* how long, in all, the handshake's bytes lay unread */
	uint64_t left_mono_ns;	 /* the peer's FIN or reset */
	uint64_t closed_mono_ns; /* this side will write no more */
	bool is_old;		 /* older than the attach */
	bool is_granted;	 /* see open_event */
	bool was_reset;
	bool has_handshake;  /* a probe in the TLS library has reported one */
	bool has_request;    /* or may have had one that was not seen */
	bool has_exchange;   /* one was seen */
	bool is_unseen;	     /* it has been counted as traffic that cannot be read */
	bool is_written_off; /* its next request already has a record; see join/unread.h */

	bool offered_http2;    /* a request asked for an upgrade to it, which is not followed */
	bool has_opaque_peer;  /* its inner end is timed by the turns of its bytes */
	bool has_lost_packets; /* it has been counted as stuck on them */
	bool has_had_callback; /* or what may have been one */

	struct ping ping;   /* since the latest request */
	struct label label; /* of an edge connection's next request; kept by join/pending.c */
	struct stream stream;
	struct wire *wire; /* NULL while it has had no trouble */

	/* Kept by join/dials.c. */
	struct conn *dial_prev, *dial_next;
	bool is_dial;

	/* Kept by lifetime.c. */
	bool is_retired : 1, is_under_review : 1;
	bool is_stirred : 1;	    /* it has had no new request since it was put on LIST_STIRRED */
	uint8_t list;		    /* an enum conn_list */
	uint32_t bytes;		    /* in the model's count */
	struct exchange *exchanges; /* oldest first */
	uint64_t used_mono_ns;	    /* its last read or write */
	uint64_t listed_mono_ns;
	struct conn *prev, *next, *review_next;
};

static inline bool conn_has_gap(const struct conn *conn)
{
	return conn->wire && conn->wire->gaps.open_mono_ns;
}
