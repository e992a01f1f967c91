/*
 * One process's connections at one moment, and the rules that say which of them carry a request
 * that it has not answered. The rules do no I/O. docs/doctor.md explains them.
 */
#pragma once

#include <stdbool.h>

#include "discover/counters.h"
#include "discover/readers.h"
#include "record/open.h"

/* What a TCP connection's counters show of its latest bytes, from the server's side. */
enum turn {
	TURN_ANSWERED, /* or nothing that could be a request has waited for long */
	/*
	 * In these three, both ends spoke within a moment. A request does that on a new TLS session
	 * or a busy connection. So do a quick answer, a pong and the acknowledgements of HTTP/2.
	 */
	TURN_SERVER_JUST_LAST,
	TURN_TIED,
	TURN_SENDER_JUST_LAST,
	TURN_SENDER_LAST,    /* it broke a silence, and nothing has been sent since */
	TURN_NEVER_ANSWERED, /* the server has sent no byte at all */
};

/* How well it is known that a process waits for an answer on a connection that it opened. */
enum asking {
	ASKING_NONE,
	ASKING_PERHAPS, /* an idle connection to that service can look the same */
	ASKING_ASKED,	/* the process spoke last */
	ASKING_BLOCKED, /* a thread is blocked on it */
	ASKING_QUERY,	/* it spoke last to a database that answers everything */
};

/* A call. Without a socket, it is a thread that sleeps or, with ASKING_BLOCKED, awaits a file's
 * lock.
 */
struct held_wait {
	enum asking kind;
	int64_t us;
	uint32_t inode; /* of the call's socket, or 0 */
	bool is_taken;
};

/* A connection that the process has accepted. */
struct held_connection {
	uint32_t inode;
	bool is_unix; /* it then has no turn, and no age until it is judged */
	bool may_be_tls, is_behind, sender_has_left;
	enum turn turn;
	enum reader reader;
	int64_t age_us;

	/* holding_judge sets these, and may set the age. */
	bool is_unanswered;
	enum evidence evidence; /* EVIDENCE_NULL if it is only possible */
	const struct held_wait *wait;
};

/* The proxies' connections on the traced ports. Only they can tell of a unix socket's request. */
struct held_edge {
	struct held_connection *quiet; /* none is TURN_ANSWERED; `is_unanswered` marks those used */
	size_t quiet_count;
	size_t streams; /* how many others are being sent to, long after their request */
};

struct holding {
	struct held_connection *connections;
	struct held_wait *waits;
	size_t connection_count, wait_count;
	bool is_dedicated;	/* it has one thread, and has accepted one connection */
	bool gets_whole_bodies; /* its proxy passes a request on only once all of it has come */
};

/* `other_end` is that of the connection, where it is on this host; or NULL. */
enum turn holding_turn(const struct tcp_counters *counters, const struct tcp_counters *other_end);

/* `counters` is NULL for a unix socket, and for one that is still connecting. */
enum asking holding_asking(const struct tcp_counters *counters, enum service service,
			   enum reader reader, bool is_dedicated);

/* It reorders the waits. */
void holding_judge(struct holding *holding, struct held_edge *edge);
