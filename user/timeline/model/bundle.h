/*
 * A bundle is a set of connections, with their exchanges, that is tied to no other: an event stream
 * through a proxy is three of each, and an idle sender is one connection. It can be packed into one
 * small block and unpacked again with nothing lost. conn/quiet.h says when.
 */
#pragma once

#include "timeline/model/model.h"

#define BUNDLE_CONNS_MAX 32
#define BUNDLE_EXCHANGES_MAX 48

struct bundle {
	size_t conn_count, exchange_count;
	struct conn *conns[BUNDLE_CONNS_MAX];
	struct exchange *exchanges[BUNDLE_EXCHANGES_MAX];
};

/* Finds the connection's bundle. Returns false if that is too large. */
bool bundle_gather(const struct model *model, struct conn *conn, struct bundle *bundle);

/*
 * Frees its connections and exchanges, and puts them on the shelf. Call it between events, after a
 * collection, and once only the model's own lists hold them. `docket` is for RANK_CALLBACK.
 */
void bundle_pack(struct model *model, const struct bundle *bundle, enum rank rank,
		 const struct docket *docket);

/* Frees the parcel, and puts the connections on LIST_STIRRED. */
void bundle_unpack(struct model *model, struct parcel *parcel, struct bundle *bundle);
