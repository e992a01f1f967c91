/* Waits for an app that would otherwise look like a proxy's or a sender's. */
#pragma once

#include "timeline/model/exchange.h"

/* As the sink's calls of these names; `context` is a struct feed. */
void pacing_ping(void *context, enum protocol_direction direction);
void pacing_body_wanted(void *context, void *handle, bool is_wanted);

/* Gives a new exchange the ping that came before it on its connection. */
void pacing_begin(struct exchange *exchange);
