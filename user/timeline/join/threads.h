/* Which requests each of an app's threads has read, and what the thread waits for meanwhile. */
#pragma once

#include "timeline/join/joiner.h"

/* Takes a request whose head is whole. */
void threads_add(struct joiner *joiner, struct app_request *app);

/* The request has ended. It stays with its thread until --done and --visible have fired for it. */
void threads_end(struct joiner *joiner, struct app_request *app);
void threads_forget(struct joiner *joiner, struct app_request *app);

/* For an open request that is about to be packed, and for one that has been unpacked. */
void threads_set_aside(struct joiner *joiner, struct app_request *app);
void threads_take_back(struct joiner *joiner, struct app_request *app);

/* The thread's first request if `after` is NULL, else its next. NULL when there are no more. */
struct app_request *threads_next(struct joiner *joiner, uint64_t tgid, uint64_t thread,
				 const struct app_request *after);

void threads_wait(struct joiner *joiner, const struct wait_event *event);
