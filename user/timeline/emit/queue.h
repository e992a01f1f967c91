/* What held an app's workers while a request waited for one, or that they were free. */
#pragma once

#include "timeline/emit/emitter.h"

/* A request's wait for a worker. */
struct queue_wait {
	const struct conn *conn;
	uint64_t from_mono_ns, to_mono_ns;
	const struct app_request *app; /* NULL if no worker took it */
};

/* Fills held_by and idle_workers, as far as they can be established. The hops must be filled. */
void queue_explain(const struct emitter *emitter, const struct queue_wait *wait,
		   struct callback *callback);
