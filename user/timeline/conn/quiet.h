/*
 * A shop's port holds thousands of idle connections, streams and long polls. Once such a connection
 * is quiet, its bundle is packed: it then takes a tenth of the memory, and is on no list that any
 * search goes through. Its next event unpacks it. A callback is packed only to save it from
 * being lost, since each look has to unpack it.
 */
#pragma once

#include "timeline/conn/packable.h"

/* All of these run between events, after a collection. */

/* Packs the bundles that have fallen quiet. */
void quiet_tick(struct follower *follower);

/* Packs the connection's bundle, or else moves the connection to one of the lists of quiet ones. */
void quiet_examine(struct follower *follower, struct conn *conn, enum need need);

void quiet_unpack(struct follower *follower, struct parcel *parcel, struct bundle *bundle);
/* Takes a bundle that is packable, as is one that has only been looked at since its unpacking. */
void quiet_pack(struct follower *follower, const struct bundle *bundle);

/* Whether a request that counts, or may, is open on the connection or on its way to it. */
bool quiet_is_needed(const struct model *model, const struct conn *conn);

/* Expires one packed bundle whose request has been open for too long. False if there is none. */
bool quiet_expire_next(struct follower *follower);

/* Passes each packed exchange that is open to `end`, and then gives it up. */
void quiet_end_all(struct follower *follower,
		   void (*end)(struct joiner *joiner, struct exchange *exchange));
