/* A callback's record while it is being filled in. */
#pragma once

#include "timeline/model/model.h"

struct draft {
	struct callback *callback;
	const struct model *model;
	const struct exchange *edge; /* the exchange on the traced port */
	enum outcome outcome;
	uint64_t end_mono_ns;
	/* One offset serves the whole record, so that a step of the clock changes no duration. */
	int64_t wall_offset_ns;
};

static inline int64_t draft_at(const struct draft *draft, uint64_t mono_ns)
{
	return wall_us(mono_ns, draft->wall_offset_ns);
}

/* By the times that the record shows, so that rounding cannot break the sum of the segments. */
static inline int64_t draft_between_us(const struct draft *draft, uint64_t from_mono_ns,
				       uint64_t to_mono_ns)
{
	return draft_at(draft, to_mono_ns) - draft_at(draft, from_mono_ns);
}

static inline int64_t draft_status(const struct exchange *exchange)
{
	return exchange->answer.status > STATUS_UNKNOWN ? exchange->answer.status : NUMBER_NULL;
}
