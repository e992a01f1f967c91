/*
 * A request on a traced port is pending from its first byte until its record is written or counted
 * as lost, or until it proves to be no request that can be timed. Exactly one of these happens. The
 * loss of one that is known to be no callback is not counted.
 */
#pragma once

#include "timeline/join/joiner.h"

/* Gives an edge connection the label of its next request. */
void pending_await(struct joiner *joiner, struct conn *conn);
void pending_open(struct joiner *joiner, struct edge *edge);

/* Sets when to stop waiting for the sender, and puts the request on the joiner's `due` list. */
void pending_set_due(struct joiner *joiner, struct edge *edge, uint64_t due_mono_ns);

/* These do nothing unless the exchange is pending. */
void pending_write(struct joiner *joiner, struct exchange *exchange, enum outcome outcome,
		   uint64_t end_mono_ns);
void pending_lose(struct joiner *joiner, struct exchange *exchange);
void pending_withdraw(struct joiner *joiner, struct exchange *exchange);
