/* What one connection shows by itself of whose turn it is to speak. */
#pragma once

#include "discover/counters.h"
#include "discover/readers.h"
#include "record/open.h"

/* A pong or an acknowledgement of HTTP/2 comes within one round trip, which is less than this. */
#define TURNS_MOMENT_MS 500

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
	ASKING_OPENED,	/* it also broke a silence, so that was no acknowledgement */
	ASKING_BLOCKED, /* a thread is blocked on it */
	ASKING_QUERY,	/* it spoke last to a database that answers everything */
};

/* `other_end` is that of the connection, where it is on this host; or NULL. */
enum turn turns_of_accepted(const struct tcp_counters *counters,
			    const struct tcp_counters *other_end);

/* `counters` is NULL for a unix socket, and for one that is still connecting. */
enum asking turns_of_call(const struct tcp_counters *counters, enum service service,
			  enum reader reader, bool is_dedicated);
