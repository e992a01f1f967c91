/* How long a request waited for one peer. */
#pragma once

#include "timeline/calls/log.h"

struct blame {
	uint32_t peer; /* 0 for none */
	uint32_t count;
	uint64_t waited_ns;
	uint64_t longest_ns;
	enum call_result result; /* of the longest call */
	uint64_t to_mono_ns;	 /* the end of the last */
};

static inline void blame_add(struct blame *sum, const struct blame *part)
{
	sum->peer = part->peer;
	sum->count += part->count;
	sum->waited_ns += part->waited_ns;
	sum->to_mono_ns = later(sum->to_mono_ns, part->to_mono_ns);
	if (part->longest_ns >= sum->longest_ns) {
		sum->longest_ns = part->longest_ns;
		sum->result = part->result;
	}
}

/* The part of a call between these two times. An open call lasts until the second. */
static inline struct blame blame_of(const struct logged_call *call, uint64_t from_mono_ns,
				    uint64_t to_mono_ns)
{
	uint64_t arrived_mono_ns = call->to_mono_ns ? call_arrival_mono_ns(call) : NEVER;
	uint64_t waited_ns =
		overlap_ns(call->from_mono_ns, arrived_mono_ns, from_mono_ns, to_mono_ns);
	enum call_result unended =
		call->kind == KIND_CONNECT ? CALL_RESULT_UNCONNECTED : CALL_RESULT_UNANSWERED;

	return (struct blame){
		.peer = call->peer,
		.count = call->kind == KIND_ASK || call->result == CALL_RESULT_UNCONNECTED,
		.waited_ns = waited_ns,
		.longest_ns = waited_ns,
		.result = arrived_mono_ns > to_mono_ns ? unended : call->result,
		.to_mono_ns = earlier(arrived_mono_ns, to_mono_ns),
	};
}

/* Leaves out what may have come after this time. */
static inline void blame_cut(struct blame *blame, uint64_t mono_ns)
{
	if (blame->to_mono_ns > mono_ns)
		blame->waited_ns -= earlier(blame->to_mono_ns - mono_ns, blame->waited_ns);
}
