/* Takes a connection's reads and writes to its parser, and notices what is missing. */
#pragma once

#include "timeline/conn/follower.h"

/* The connection has a process. `bytes` is NULL where they were not captured. */
void stream_take(struct follower *follower, struct conn *conn, const struct io_event *event,
		 const uint8_t *bytes);

/* The server has closed the connection, which ends an answer that declares no length. */
void stream_close(struct follower *follower, struct conn *conn);

/* Frees the parser, and gives up its open exchanges as lost. A later request starts a new one. */
void stream_stop(struct follower *follower, struct conn *conn);
