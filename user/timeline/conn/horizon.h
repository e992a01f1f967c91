/* Finds how far the records are complete. docs/coverage.md has the rules. */
#pragma once

#include "timeline/conn/follower.h"

/*
 * When the oldest request came that may be a callback and has no record yet, or else UINT64_MAX.
 * Those from before the emitter's `blind_mono_ns` do not count.
 */
uint64_t horizon_find(struct follower *follower);

/* Call these before a connection, or the packets of an unknown one, are forgotten. */
void horizon_forget_conn(struct follower *follower, const struct conn *conn);
void horizon_forget_flow(struct follower *follower, const struct early_flow *early);

/* Call it after an edge connection's read has been taken. `bytes` may be NULL. */
void horizon_take_read(struct follower *follower, const struct conn *conn,
		       const struct io_event *event, const uint8_t *bytes);

/* Whether the bytes that seem unread are too many to be a TLS alert. */
bool horizon_has_unread_request(const struct stream *stream);

/* Whether the connection speaks something other than HTTP, such as WebSocket. */
bool horizon_carries_no_requests(const struct conn *conn);

/*
 * Whether a request may be on its way that has no exchange yet. If not, the connection itself means
 * nothing to the horizon, to a look or to join/unread.h until its next event.
 */
bool horizon_awaits_request(const struct model *model, const struct conn *conn);
