/*
 * Senders whose bytes the server never read. Without their records, a server that is stalled from
 * the start of a trace to its end would look like one with no traffic. Such a request is "written
 * off": if the server reads it after all, it gets no second record.
 */
#pragma once

#include "timeline/join/joiner.h"

/* When the bytes came that nobody has read, and that may be a request of their own; or 0. */
uint64_t unread_since(const struct model *model, const struct conn *conn);
/* Writes a record if a sender waits, or has given up, unread on this edge connection. */
void unread_write(struct joiner *joiner, struct conn *conn);

/* The same for each connection whose bytes have waited this long. */
void unread_write_all(struct joiner *joiner, uint64_t waited_ns);
