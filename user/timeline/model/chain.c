#include "timeline/model/chain.h"

struct conn *chain_peer(const struct model *model, const struct conn *conn)
{
	struct conn *peer = conn->peer_id ? model_find_conn(model, conn->peer_id) : NULL;

	return peer && peer->side != conn->side && peer->side != SIDE_EDGE ? peer : NULL;
}

struct upstream_try *chain_last_try(const struct proxy_request *request)
{
	struct upstream_try *upstream = request->tries;

	while (upstream && upstream->next_try)
		upstream = upstream->next_try;
	return upstream;
}

struct exchange *chain_next(const struct exchange *exchange)
{
	const struct proxy_request *request = exchange_at_proxy(exchange);
	const struct upstream_try *upstream = exchange_as_try(exchange);

	if (request && request->tries)
		return &chain_last_try(request)->exchange;
	return upstream ? upstream->callee : NULL;
}

struct exchange *chain_deepest(struct exchange *exchange)
{
	for (;;) {
		const struct proxy_request *request = exchange_at_proxy(exchange);
		struct exchange *next = chain_next(exchange);

		if (!next || next->is_lost || (request && !chain_is_certain(request)))
			return exchange;
		exchange = next;
	}
}

const struct exchange *chain_whole_callee(const struct upstream_try *upstream)
{
	return upstream->callee && !upstream->callee->is_lost ? upstream->callee : NULL;
}

bool chain_is_certain(const struct proxy_request *request)
{
	return !request->is_ambiguous && !request->is_blind;
}

uint64_t chain_try_start(const struct upstream_try *upstream)
{
	const struct exchange *exchange = &upstream->exchange;

	return (exchange->is_first || !exchange->request.began.mono_ns) &&
			       exchange->conn->dialed_mono_ns
		       ? exchange->conn->dialed_mono_ns
		       : exchange->request.began.mono_ns;
}

bool chain_awaits_callee(const struct upstream_try *upstream)
{
	const struct exchange *exchange = &upstream->exchange;
	const struct conn *conn = exchange->conn;

	return exchange->request.began.mono_ns && !upstream->callee && !exchange->answer.status &&
	       (conn->stream.is_decrypted ? conn->has_opaque_peer && !exchange->request.stream
					  : conn->server.is_unix || conn->peer_id);
}

bool chain_reached_app(const struct exchange *deepest)
{
	const struct proxy_request *request = exchange_at_proxy(deepest);
	const struct upstream_try *upstream = exchange_as_try(deepest);

	if (!upstream)
		return !request || request->is_blind;
	/* Where the app's side cannot be seen, the proxy's write is the only sign of it. */
	return deepest->answer.status ||
	       (deepest->request.began.mono_ns && !chain_awaits_callee(upstream));
}

struct exchange *chain_origin(const struct exchange *exchange)
{
	for (;;) {
		const struct upstream_try *upstream = exchange_as_try(exchange);

		if (exchange->caller)
			exchange = &exchange->caller->exchange;
		else if (upstream && upstream->source)
			exchange = &upstream->source->exchange;
		else
			return (struct exchange *)exchange;
	}
}
