/* Says how one open request stands. Each takes the request on the traced port, or its sketch. */
#pragma once

#include "record/open.h"
#include "timeline/emit/draft.h"
#include "timeline/look/looker.h"

/* Fills in the record as far as the request itself goes: enough to tell whether it is a callback.
 */
struct draft describe_request(const struct looker *looker, const struct exchange *edge,
			      struct record *record);

struct position {
	enum segment stage;
	uint64_t stage_mono_ns;
	bool is_being_answered; /* some server has begun an answer that is likely to be passed on */
};

/* Adds the segments to that draft. It is quick enough for every open request. */
struct position describe_stage(struct looker *looker, struct exchange *edge,
			       const struct draft *draft);

/* Fills in the record, the stage and what it waits on now. */
void describe_whole(struct looker *looker, struct exchange *edge, struct open_callback *open);
