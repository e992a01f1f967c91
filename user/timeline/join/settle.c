#include "timeline/join/settle.h"

#include "timeline/join/candidates.h"
#include "timeline/join/dials.h"
#include "timeline/join/match.h"
#include "timeline/join/opaque_tries.h"
#include "timeline/model/chain.h"

static bool is_refusal(int status)
{
	return status == 403 || status == 429;
}

/* False for a status that a proxy may have made itself. */
static bool was_passed_on(int status)
{
	return status > STATUS_UNKNOWN && !is_refusal(status) && (status < 502 || status > 504);
}

/* Whether the request's last try accounts for its status. */
static bool is_explained(const struct proxy_request *request)
{
	const struct exchange *last = chain_next(&request->exchange);
	int status = request->exchange.answer.status;

	return last && status && last->answer.status == status;
}

/* Whether a try that is still waiting could be this request's last, given how the request ended. */
static bool may_be_last(const struct proxy_request *request, const struct upstream_try *upstream)
{
	int status = request->exchange.answer.status;

	return !is_explained(request) &&
	       (!was_passed_on(status) || upstream->exchange.answer.status == status) &&
	       candidates_include(request, upstream);
}

/* A request's status says nothing of the tries that failed before its last. */
static bool may_have_failed_over(const struct proxy_request *request,
				 const struct upstream_try *upstream)
{
	return upstream->exchange.result && !candidates_succeeded(&upstream->exchange) &&
	       candidates_include(request, upstream);
}

/* An answer that was passed on came from a try that has had it. If only one has, that is joined. */
static void join_by_status(struct joiner *joiner, struct proxy_request *request)
{
	struct upstream_try *upstream, *only = NULL;

	if (!was_passed_on(request->exchange.answer.status))
		return;
	DL_FOREACH(request->exchange.process->proxy.unmatched, upstream) {
		if (!may_be_last(request, upstream))
			continue;
		if (only)
			return;
		only = upstream;
	}
	if (only && !only->is_ambiguous)
		match_join(joiner, request, only);
}

/*
 * Once this request is gone, a try of its own that still waits would go to an identical request,
 * and there rule out that one's real tries. So each that could be its own is joined to none.
 */
static void doubt_waiting_tries(struct proxy_request *request)
{
	struct upstream_try *upstream;

	DL_FOREACH(request->exchange.process->proxy.unmatched, upstream)
		if (may_be_last(request, upstream) || may_have_failed_over(request, upstream))
			upstream->is_ambiguous = request->is_ambiguous = true;
}

/* A proxy that rewrites bodies, or speaks a protocol that is not read, seems to answer itself. */
static bool may_have_forwarded(const struct exchange *received)
{
	const struct proxy *proxy = &received->process->proxy;
	uint64_t began_mono_ns = received->request.began.mono_ns;

	return proxy->opaque_mono_ns > began_mono_ns ||
	       (proxy->stray.began_mono_ns > began_mono_ns &&
		proxy->stray.status == received->answer.status &&
		!strcmp(proxy->stray.method, received->request.print.method));
}

/*
 * A proxy does not refuse a request whose try succeeded, and neither refuses nor accepts one whose
 * try is still waiting for an answer. If it seems to, the try is another request's.
 */
static bool contradicts(const struct exchange *received, const struct exchange *sent)
{
	int status = received->answer.status;

	if (!sent || !sent->request.began.mono_ns || sent->answer.status == STATUS_UNKNOWN)
		return false;
	bool is_waiting = !sent->answer.status && !sent->result;

	if (is_refusal(status))
		return candidates_succeeded(sent) || is_waiting;
	return status > STATUS_UNKNOWN && candidates_succeeded(received) && is_waiting;
}

/*
 * A request whose events were lost may still be forwarded. Among identical requests its try would
 * be joined to a neighbour, whose own try would then go to the next, and so on.
 */
static void doubt_twins(struct proxy_request *request)
{
	struct proxy_request *other;

	DL_FOREACH(request->exchange.process->proxy.requests, other)
		if (other != request && fingerprint_matches(&other->exchange.request.print,
							    &request->exchange.request.print))
			other->has_twin = request->has_twin = true;
}

void settle_request(struct joiner *joiner, struct proxy_request *request)
{
	const struct exchange *received = &request->exchange;
	int status = received->answer.status;

	/* A head that hooklag could not parse was never matched, though the proxy understood it. */
	if (!received->request.has_head && status && status != 400 && status != 408)
		request->is_blind = true;
	if (!request->is_matching)
		return;
	match_tries_of(joiner, request);
	join_by_status(joiner, request);
	doubt_waiting_tries(request);
	if (received->request.began.mono_ns < joiner->model->doubt_until_mono_ns)
		doubt_twins(request);
	if (!request->tries && !request->is_ambiguous)
		opaque_tries_claim(joiner, request);

	const struct exchange *last = chain_next(received);

	if ((request->has_twin && last) || contradicts(received, last))
		request->is_ambiguous = true;
	if (!request->is_ambiguous)
		request->is_blind = last ? last->is_lost : may_have_forwarded(received);
	if (chain_is_certain(request))
		dials_claim(joiner, request);
	match_close(joiner, request);
}

void settle_chain(struct joiner *joiner, struct exchange *edge)
{
	for (struct exchange *at = edge; at; at = chain_next(at))
		if (at->role == EXCHANGE_AT_PROXY)
			settle_request(joiner, exchange_at_proxy(at));
}
