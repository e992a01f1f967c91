/* The network between a sender and the edge: missing bytes, packets sent again, a full socket. */
#pragma once

#include "timeline/conn/follower.h"

/* Takes a packet that came to an edge connection, before its arrivals do. */
void wire_packet(struct model *model, struct conn *conn, const struct arrival *packet);

/* After a read or a write. `mono_ns` is when the bytes of a read came, or when the write began. */
void wire_used(struct model *model, struct conn *conn, uint64_t mono_ns);

void wire_take(struct model *model, struct conn *conn, const struct wire_event *event);

/* At a FIN, a reset, a close or the trace's end: counts a connection that is stuck on a loss. */
void wire_judge(struct emitter *emitter, struct conn *conn, const struct event_head *event);
