/*
 * Whose work blocked an event loop. A block is a request's if the loop was awake for that request
 * alone. Otherwise it is put down to a path only if block after block points to that path.
 */
#pragma once

#include "timeline/emit/blocks.h"

/* Adds the time in which this loop was blocked between the two moments. */
void turns_add_all(const struct emitter *emitter, uint64_t worker, uint64_t from_mono_ns,
		   uint64_t to_mono_ns, struct shares *shares);

/* Adds only the blocks that were not this request's own, and can have delayed its answer. */
void turns_add_holding(const struct emitter *emitter, const struct app_request *app,
		       uint64_t from_mono_ns, uint64_t to_mono_ns, struct shares *shares);

/* Whether the request's own blocks fill nearly all of this time. */
bool turns_were_own(const struct emitter *emitter, const struct app_request *app,
		    uint64_t from_mono_ns, uint64_t to_mono_ns);
