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
void children_take(struct children *children, const struct child_event *event);

/* Fills child_us and child_process. The handler's parts and its calls must have been filled. */
void children_fill(const struct children *children, const struct course *course,
		   struct callback *callback);
