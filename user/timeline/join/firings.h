/* Finds the request for which an --entry, --done or --visible probe has fired. */
#pragma once

#include "timeline/join/joiner.h"

/* `id` is the event id that the probe passed, or NULL. A firing that fits no request is counted. */
void firings_take(struct joiner *joiner, const struct probe_event *event, const char *id);
