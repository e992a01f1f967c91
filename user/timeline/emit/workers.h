/*
 * What an app's workers were doing, so that a request in their queue can say what held them, or
 * that they were free. A worker is a thread that has read a request; a goroutine is none.
 */
#pragma once

#include "timeline/model/exchange.h"

/* A request's wait for a worker. */
struct queue_wait {
	const struct conn *conn;
	uint64_t from_mono_ns, to_mono_ns;
	const struct app_request *app; /* NULL if no worker took it */
};

struct workers *workers_new(void);
void workers_free(struct workers *workers);

/* An app has begun, or has finished, with this request. A second leave does nothing. */
void workers_enter(struct workers *workers, struct app_request *app);
void workers_leave(struct workers *workers, struct app_request *app, uint64_t now_mono_ns);

void workers_take(struct workers *workers, const struct worker_event *event);

/* Fills held_by and idle_workers, as far as they can be established. The hops must be filled. */
void workers_explain(struct workers *workers, const struct queue_wait *wait,
		     struct callback *callback);
