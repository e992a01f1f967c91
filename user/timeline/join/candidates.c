#include "timeline/join/candidates.h"

#include "timeline/model/chain.h"

/*
 * A request was read before its try connected, with two exceptions. Go's pool may hand a new
 * connection to another request than the one that asked for it, and a proxy in TCP mode connects
 * before it reads. There, it was only read before the try was written.
 */
static uint64_t latest_read(const struct upstream_try *upstream)
{
	return upstream->exchange.process->is_go || upstream->connected_early
		       ? upstream->exchange.request.began.mono_ns
		       : chain_try_start(upstream);
}

static bool resembles(const struct proxy_request *request, const struct upstream_try *upstream)
{
	const struct request *received = &request->exchange.request;
	const struct body_print *sent = &upstream->exchange.request.print.body;

	/* With no method or length to go by, a body that is yet to come passes for an empty one. */
	if (received->is_undecoded && !received->print.body.is_whole && sent->is_whole)
		return false;
	return fingerprint_matches(&received->print, &upstream->exchange.request.print) &&
	       received->began.mono_ns <= latest_read(upstream);
}

/* One request has no two tries that overlap, and none after one that succeeded. */
static bool exclude_each_other(const struct exchange *a, const struct exchange *b)
{
	bool a_is_first = a->request.began.mono_ns <= b->request.began.mono_ns;
	const struct exchange *first = a_is_first ? a : b, *second = a_is_first ? b : a;

	return !first->result || candidates_succeeded(first) ||
	       first->ended_mono_ns > second->request.began.mono_ns;
}

static const struct upstream_try *excluding_try(const struct proxy_request *request,
						const struct upstream_try *upstream)
{
	const struct upstream_try *own;

	LL_FOREACH2(request->tries, own, next_try)
		if (exclude_each_other(&own->exchange, &upstream->exchange))
			return own;
	return NULL;
}

bool candidates_include(const struct proxy_request *request, const struct upstream_try *upstream)
{
	return resembles(request, upstream) && !excluding_try(request, upstream);
}

const struct upstream_try *candidates_obstacle(const struct proxy_request *request,
					       const struct upstream_try *upstream)
{
	return resembles(request, upstream) ? excluding_try(request, upstream) : NULL;
}

void candidates_find(const struct upstream_try *upstream, struct candidates *found)
{
	const struct proxy *proxy = &upstream->exchange.process->proxy;
	/* A try that has ended may have come before one that is open, or has succeeded. */
	bool has_ended = upstream->exchange.result;

	found->count = 0;
	for (struct proxy_request *request = has_ended ? proxy->requests : proxy->seekers; request;
	     request = has_ended ? request->next : request->seeker_next) {
		if (!candidates_include(request, upstream))
			continue;
		if (found->count++ == CANDIDATES_MAX)
			return;
		found->requests[found->count - 1] = request;
	}
}

/* Whether something that survives the hop ties the try to `request` and not to `rival`. */
static bool is_closer(const struct proxy_request *request, const struct proxy_request *rival,
		      const struct upstream_try *upstream)
{
	const struct fingerprint *sent = &upstream->exchange.request.print;
	const struct fingerprint *own = &request->exchange.request.print;
	const struct fingerprint *rivals = &rival->exchange.request.print;
	const struct proxy *proxy = &upstream->exchange.process->proxy;

	if (sent->remote_port && sent->remote_port == request->exchange.conn->client.port &&
	    sent->remote_port != rival->exchange.conn->client.port)
		return true;
	if (proxy->keeps_targets && !proxy->rewrites_targets && rivals->method[0] &&
	    sent->target_hash == own->target_hash && sent->target_hash != rivals->target_hash)
		return true;
	return fingerprint_shares_more(sent, own, rivals);
}

struct proxy_request *candidates_choose(const struct candidates *found,
					const struct upstream_try *upstream)
{
	if (!found->count || found->count > CANDIDATES_MAX)
		return NULL;
	struct proxy_request *best = found->requests[0];

	for (size_t i = 1; i < found->count; i++)
		if (is_closer(found->requests[i], best, upstream))
			best = found->requests[i];
	for (size_t i = 0; i < found->count; i++) {
		const struct proxy_request *rival = found->requests[i];

		if (rival != best &&
		    (!is_closer(best, rival, upstream) || is_closer(rival, best, upstream)))
			return NULL;
	}
	return best;
}
