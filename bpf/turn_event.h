/* What bpf/turn.bpf.c tells the collector of an event loop that was kept from its poll. */
#pragma once

#include "bpf/events.h"

/*
 * A turn lasts from one poll to the next. It is cut into steps wherever the loop goes on to another
 * socket. A step of this length is a block, and has an event.
 */
#define TURN_BLOCK_NS 10000000
/* Shorter steps have one event for this much of a turn. */
#define TURN_CROWD_NS 40000000

/* The request that was open on this connection at this time. `conn` is 0 for none. */
struct turn_request {
	__u64 conn, mono_ns;
};

/* The head's time is the end of the block, or of the short steps. */
struct turn_event {
	struct event_head head;
	__u32 thread, tgid;
	__u64 from_mono_ns;
	__u64 turn_mono_ns; /* the poll last returned */
	__u64 woke_mono_ns; /* the loop last had nothing to do */
	/* All that has come since then is this request, answers to its calls, or its timer. */
	struct turn_request cause;
	/* The step began with a read of this request, or of an answer to its call. */
	struct turn_request opener;
	__u64 closer; /* the connection that the step ended by writing to, or 0 */
	__u32 is_crowd;
	__u32 had_timer; /* some other timer was due as the step began, or as that call was made */
};
