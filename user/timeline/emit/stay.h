/* When a callback was in the app: the times of app_backlog, app_wait, dispatch and handler. */
#pragma once

#include "record/record.h"
#include "timeline/model/stamp.h"

#define STAY_PARTS_MAX 8

/* Starts zeroed. */
struct stay {
	struct stay_part {
		enum segment segment;
		uint64_t from_mono_ns, to_mono_ns;
	} parts[STAY_PARTS_MAX]; /* in order */
	unsigned count;
};

/* Does nothing for a segment that is not the app's. */
static inline void stay_add(struct stay *stay, enum segment segment, uint64_t from_mono_ns,
			    uint64_t to_mono_ns)
{
	if ((segment == SEGMENT_APP_BACKLOG || segment == SEGMENT_APP_WAIT ||
	     segment == SEGMENT_DISPATCH || segment == SEGMENT_HANDLER) &&
	    from_mono_ns < to_mono_ns && stay->count < STAY_PARTS_MAX)
		stay->parts[stay->count++] = (struct stay_part){segment, from_mono_ns, to_mono_ns};
}
