/* Questions about a callback's chain: its request at the edge, that one's last try, and so on. */
#pragma once

#include "timeline/model/model.h"

/* The other end of an upstream or an inner connection, or NULL. */
struct conn *chain_peer(const struct model *model, const struct conn *conn);

/* NULL if the request has no try. */
struct upstream_try *chain_last_try(const struct proxy_request *request);

/* A proxy's last try, or a try's callee; else NULL. */
struct exchange *chain_next(const struct exchange *exchange);

/* The last exchange to which the chain can be followed with certainty. It may be this one. */
struct exchange *chain_deepest(struct exchange *exchange);

/* The try's callee, unless it has none or that has lost events. */
const struct exchange *chain_whole_callee(const struct upstream_try *upstream);

/* Whether the request's tries are known: it is neither ambiguous nor blind. */
bool chain_is_certain(const struct proxy_request *request);

/* When the proxy started on a try: its connect, or its first write to an older connection. */
uint64_t chain_try_start(const struct upstream_try *upstream);

/* For an exchange on a traced port. */
static inline bool exchange_is_over_tls(const struct exchange *edge)
{
	return edge->conn->stream.is_decrypted || edge->is_opaque || edge->awaits_plaintext;
}

/* Whether the try lies unread at a listener on this host. */
bool chain_awaits_callee(const struct upstream_try *upstream);

/* Whether the chain that ends in this exchange has reached an app, or may have unseen. */
bool chain_reached_app(const struct exchange *deepest);

/* The exchange that is nearest to the sender, of those that are joined to this one. */
struct exchange *chain_origin(const struct exchange *exchange);
