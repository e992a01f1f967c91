/*
 * Decides by timing which of a process's calls a handler waited for. A call is the handler's if it
 * began just after the handler's previous step and the next step came just after its end, and if
 * so close a fit is unlikely to be chance, given how often the peer has calls that are no
 * request's.
 */
#pragma once

#include "timeline/calls/runs.h"

#define INFER_HANDLER_MIN_NS 10000000 /* a quicker handler is not looked into */

struct inference {
	struct blame most; /* the peer that was waited for longest; none if in doubt */
	uint64_t all_ns;   /* the wait for all peers */
	bool is_in_doubt;  /* none is named, but the handler may well have waited for one */
};

/* Claims the calls that it finds, so that no later request is given them. */
struct inference infer_waits(struct call_log *log, const struct handling *handling);

struct open_inference {
	struct open_call *call; /* or NULL */
	unsigned searched;
	bool is_own;	  /* else it may as well be another request's for the same path */
	bool is_in_doubt; /* the handler may well have waited for some peer */
};

/* Finds the call that a handler which is still at work waits for. It claims nothing. */
struct open_inference infer_open_call(struct call_log *log, const struct handling *handling);
