/*
 * Keeps the timeline within its bytes. First it packs what it can. Then things give way, in the
 * order of the table in room.c: whatever may be a callback goes last, and the oldest first, so that
 * later callbacks are still traced.
 */
#pragma once

#include "timeline/conn/follower.h"

/* Call it between events, after a collection. */
void room_make(struct follower *follower);

/* Retires the connection, and leaves a stub of it. */
void room_forget(struct follower *follower, struct conn *conn);

/* Frees everything that is packed, and writes no record of it. */
void room_clear_shelf(struct follower *follower);
