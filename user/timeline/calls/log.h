/*
 * Turns the steps on apps' sockets into calls, and keeps the latest ones. A call is a connect, or a
 * write and the first read after it. A further read, with no write before it, continues that call.
 */
#pragma once

#include <stddef.h>

#include "timeline/calls/peers.h"
#include "timeline/calls/requests.h"
#include "timeline/model/stamp.h"

#define LOG_CALLS 8192	  /* that have ended */
#define LOG_SOCKETS 8192  /* slots; a socket takes the slot of an older one */
#define LOG_OPEN_MAX 2048 /* calls that have not ended */

/* A shorter call is left out of that history of its peer. */
#define LOG_SLOW_NS 2000000
#define LOG_VERY_SLOW_NS 64000000

enum call_kind {
	KIND_CONNECT,
	KIND_ASK,
	KIND_FURTHER, /* from one read to the next */
};

/* Calls that have ended are numbered in that order, and 0 is no call. */
struct logged_call {
	uint64_t from_mono_ns, to_mono_ns; /* it ends when the app reads; 0 while it is open */
	uint32_t late_us;		   /* of that, the time in which the answer lay unread */
	uint32_t tgid, socket, peer;
	uint32_t parent; /* the call to the same peer on whose heels it began */
	uint32_t earlier_slow[PEER_HISTORIES]; /* the previous one in its peer's histories */
	uint32_t owner;			       /* the latest request that has claimed it, or 0 */
	uint32_t visit;			       /* the latest pass that has met it */
	uint32_t run_us; /* its length and that of its ancestors, up to LOG_VERY_SLOW_NS */
	uint8_t kind, result;
	uint8_t shares; /* how many more requests may claim it */
	bool has_child;
	bool marks_a_run;    /* with it, a run of short calls became very slow */
	bool is_multiplexed; /* its socket has carried several calls at once */
	bool is_prompted;    /* a request began just before it */
	bool is_shared;	     /* later writes on its socket came before its answer */
	bool is_doubtful;    /* it had no answer, and may have needed none */
	bool is_spent;	     /* a quick request ended with it */
	bool is_end_taken;   /* a request ended just after it, though it did not claim it */
	bool is_answer;	     /* the read that ended it was what a request waited for */
	bool is_excused;     /* it may have been for a request that did not claim it */
};

struct open_call {
	struct logged_call call;
	uint64_t thread;
	bool may_be_last_word;	    /* it may only acknowledge the answer before it */
	bool has_blocked;	    /* its thread has slept on a socket since */
	uint32_t claimed_path_hash; /* of a request that was cut short while it waited for this */
	/* Kept by waiting.c, for looks alone. */
	struct {
		uint32_t path_hash; /* of a request that waits for it, or 0 */
		uint32_t owner;	    /* that request, if it is known which */
	} waiter;
	struct open_call *prev, *next, *socket_next;
};

struct call_socket {
	struct open_call *open; /* oldest first */
	uint32_t inode;
	uint32_t latest;   /* its latest call that has ended */
	uint32_t received; /* as of its second turn */
	uint8_t turns; /* how often it has begun to write, if it was seen to connect; else 255 */
	bool is_connecting, is_multiplexed;
	uint64_t heard_mono_ns;
};

/* Starts zeroed. */
struct call_log {
	struct peers peers;
	struct requests requests;
	struct logged_call calls[LOG_CALLS];
	uint32_t latest;
	uint32_t visit; /* numbers the passes over the calls */
	struct call_socket sockets[LOG_SOCKETS];
	struct open_call *open; /* oldest first */
	size_t open_count;
	uint64_t gap_mono_ns; /* steps before this may be missing */
};

/* What one step has ended. */
struct log_step {
	struct logged_call *call; /* or NULL */
	bool is_by_asker;	  /* the same thread began the call */
	bool has_blocked;	  /* and has slept on a socket for it */
};

struct log_step log_take(struct call_log *log, const struct call_event *event, struct peer *peer);

/* Forgets every open call, as their ends may have been lost. */
void log_break(struct call_log *log, uint64_t mono_ns);

/* NULL once it has been overwritten. */
static inline struct logged_call *log_call(struct call_log *log, uint32_t number)
{
	struct logged_call *call = &log->calls[number % LOG_CALLS];

	return number && log->latest - number < LOG_CALLS && call->to_mono_ns ? call : NULL;
}

/* NULL for a call that has ended, or for NULL. */
static inline struct open_call *call_as_open(struct logged_call *call)
{
	return call && !call->to_mono_ns ? (struct open_call *)call : NULL;
}

static inline uint64_t call_length_ns(const struct logged_call *call)
{
	return call->to_mono_ns - call->from_mono_ns;
}

/* When its answer reached the socket. */
static inline uint64_t call_arrival_mono_ns(const struct logged_call *call)
{
	return call->to_mono_ns - earlier(call->late_us * 1000ULL, call_length_ns(call));
}

/* Whether every write to this service is answered, and nothing else comes from it. */
bool log_is_database(enum service service);
