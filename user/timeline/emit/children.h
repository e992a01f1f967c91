/*
 * The child processes that handlers waited for. A job is a child of an app with all its
 * descendants. It is named after the program in it that was at work longest, so a shell that only
 * waits is not.
 */
#pragma once

#include "bpf/app_events.h"
#include "timeline/emit/segments.h"

struct children *children_new(const struct model *model);
void children_free(struct children *children);
size_t children_weight(void);
void children_take(struct children *children, const struct child_event *event);

/* Fills child_us and child_process. The handler's parts and its calls must have been filled. */
void children_fill(const struct children *children, const struct course *course,
		   struct callback *callback);

struct child_wait {
	uint64_t since_mono_ns; /* 0 if there is no such job */
	bool is_seen_waiting;	/* the request's own thread or goroutine has slept for it */
	char name[16];		/* of the program that is at work now */
};

/* The latest job that an open request has started, and that is still running. */
struct child_wait children_awaited(const struct children *children, const struct app_request *app);
