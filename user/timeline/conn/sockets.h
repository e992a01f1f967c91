/* The events that start, change and end a connection. */
#pragma once

#include "timeline/conn/follower.h"

void sockets_open(struct follower *follower, const struct open_event *event);
void sockets_packet(struct follower *follower, const struct packet_event *event);

/* A read or a write. `bytes` is NULL where they were not captured. */
void sockets_io(struct follower *follower, const struct io_event *event, const uint8_t *bytes);

/* Any other event that names a connection: its owner, its handshake, or a step toward its end. */
void sockets_change(struct follower *follower, const struct event_head *event);

/* Stops following a connection, and gives up its open exchanges as lost. */
void sockets_retire(struct follower *follower, struct conn *conn);

/* Retires every connection that is not packed, and forgets every packet. */
void sockets_clear(struct follower *follower);
