/* The part of the `handler` segment in which the answering thread was at other work. */
#pragma once

#include "timeline/emit/emitter.h"
#include "timeline/emit/segments.h"

/* Whether a thread that had other requests open spent nearly all the segment on this one. */
bool held_has_loop_alone(const struct emitter *emitter, const struct course *course);

/*
 * Fills held_us, held_by and idle_workers. If the request also waited for a worker, held_by is for
 * the longer of the two waits. The hops must be filled.
 */
void held_fill(const struct emitter *emitter, const struct course *course,
	       struct callback *callback);
