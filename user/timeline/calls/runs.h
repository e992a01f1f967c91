/* Finds the runs of calls that lie inside a handler. A run is calls to one peer, back to back. */
#pragma once

#include "timeline/calls/blame.h"

#define RUNS_MAX 64
#define RUNS_TRIED 8

/* A handler, as far as the calls are concerned. */
struct handling {
	uint32_t tgid;
	uint32_t owner;		/* names the request in the calls that it claims; not 0 */
	uint32_t path_hash;	/* 0 if its path is not known */
	uint64_t from_mono_ns;	/* the request began to be read */
	uint64_t ready_mono_ns; /* the handler had all of it */
	uint64_t to_mono_ns;
	uint64_t awake_ns; /* how long its thread did not sleep; 0 if that is not known */
	bool is_cut;	   /* it was still at work at that time */
	bool is_open;	   /* and still is, so no end of it bears a guess out */
	bool takes_alike;  /* a call counts even if it may be another's for the same path */
	bool has_failed;   /* it answered with a 5xx */
};

struct run {
	struct blame blame;
	uint64_t from_mono_ns, to_mono_ns;
	struct logged_call *first, *last;
	uint64_t further_ns; /* of the wait, the part with no write that was owed an answer */
	bool is_open;	     /* its last call outlasted the handler */
	bool goes_on;	     /* another call followed its last too closely for that to be an end */
	bool is_unsure;	     /* only timing says which read answered it, or that it needed one */
	bool is_queued;	     /* it starts with a wait for a connection that other requests held */
	bool is_multiplexed; /* it is the write of `first` and the read of `last` */
	bool is_chosen;
};

/* The longest first. */
struct runs {
	struct run items[RUNS_MAX];
	unsigned count;
	unsigned searched; /* calls, to find them */
};

/* Leaves out calls that other requests have claimed, and loops that are older than the handler. */
void runs_find(struct call_log *log, const struct handling *handling, struct runs *runs);

/* Steps through the open calls that began since the handler did, newest first. Start with NULL. */
struct open_call *runs_earlier_open(struct call_log *log, const struct handling *handling,
				    const struct open_call *open);
/* False for a write that may only acknowledge the answer before it. */
bool runs_awaits_answer(struct call_log *log, const struct open_call *open);
/* Whether a call that began this soon after the handler did is still owed its answer. */
bool runs_has_left_open(struct call_log *log, const struct handling *handling, uint64_t within_ns);

/*
 * Finds a write just after the handler's start, and a read just before its end, on a socket that
 * carries several calls at once. Returns false if there are none.
 */
bool runs_find_multiplexed(struct call_log *log, const struct handling *handling,
			   uint64_t within_ns, struct run *run);

static inline bool run_has_long_call(const struct run *run)
{
	return run->blame.longest_ns >= run->blame.waited_ns / 4;
}

/* Steps from a run's last call to its first. Returns NULL after that. */
struct logged_call *run_earlier(struct call_log *log, const struct run *run,
				const struct logged_call *call);
