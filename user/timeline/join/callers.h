/* Finds the request whose own thread took a step of one of the app's calls. */
#pragma once

#include "bpf/calls_event.h"
#include "timeline/join/joiner.h"

/* `size` is at least that of a struct call_event. */
void callers_take(struct joiner *joiner, const struct call_event *event, size_t size);
