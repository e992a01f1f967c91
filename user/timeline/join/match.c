#include "timeline/join/match.h"

#include "timeline/join/borrowing.h"
#include "timeline/join/candidates.h"
#include "timeline/join/links.h"
#include "timeline/join/marks.h"
#include "timeline/join/opaque_tries.h"
#include "timeline/model/chain.h"
#include "timeline/model/lifetime.h"

#define ELIMINATION_ROUNDS_MAX 4

static void set_seeking(struct proxy_request *request, bool is_seeking)
{
	struct proxy *proxy = &request->exchange.process->proxy;

	if (is_seeking && !request->is_seeking)
		DL_APPEND2(proxy->seekers, request, seeker_prev, seeker_next);
	else if (!is_seeking && request->is_seeking)
		DL_DELETE2(proxy->seekers, request, seeker_prev, seeker_next);
	request->is_seeking = is_seeking;
}

static void update_seeking(struct proxy_request *request)
{
	const struct upstream_try *own = request->tries;

	while (own && own->exchange.result && !candidates_succeeded(&own->exchange))
		own = own->next_try;
	set_seeking(request, request->is_matching && !own);
}

void match_add_request(struct proxy_request *request)
{
	DL_APPEND(request->exchange.process->proxy.requests, request);
	request->is_matching = true;
	request->exchange.process->proxy.request_count++;
	request->exchange.process->proxy.undecoded_count += request->exchange.request.is_undecoded;
	update_seeking(request);
}

void match_set_aside(struct proxy_request *request)
{
	DL_DELETE(request->exchange.process->proxy.requests, request);
	request->exchange.process->proxy.request_count--;
	request->exchange.process->proxy.undecoded_count -= request->exchange.request.is_undecoded;
	set_seeking(request, false);
	request->prev = request->next = request->seeker_prev = request->seeker_next = NULL;
}

void match_add_try(struct upstream_try *upstream)
{
	DL_APPEND(upstream->exchange.process->proxy.unmatched, upstream);
	upstream->is_matching = true;
}

static void remove_request(struct joiner *joiner, struct proxy_request *request)
{
	match_set_aside(request);
	request->is_matching = false;
	lifetime_review(joiner->model, &request->exchange);
}

static void remove_try(struct joiner *joiner, struct upstream_try *upstream)
{
	DL_DELETE(upstream->exchange.process->proxy.unmatched, upstream);
	upstream->is_matching = false;
	lifetime_review(joiner->model, &upstream->exchange);
}

void match_join(struct joiner *joiner, struct proxy_request *request, struct upstream_try *upstream)
{
	const struct fingerprint *received = &request->exchange.request.print;
	struct proxy *proxy = &request->exchange.process->proxy;

	if (received->method[0] &&
	    received->target_hash == upstream->exchange.request.print.target_hash)
		proxy->keeps_targets = true;
	else if (received->method[0])
		proxy->rewrites_targets = true;
	links_add_try(joiner, request, upstream);
	update_seeking(request);
	borrowing_join(joiner, request, upstream);
	remove_try(joiner, upstream);
}

/*
 * The try's source was not seen: a health check, another port's request, or one older than the
 * attach. If it looks like a request that has a try already, that join may be the wrong way round.
 */
static void doubt_lookalikes(const struct upstream_try *upstream)
{
	const struct fingerprint *print = &upstream->exchange.request.print;
	struct proxy_request *request;

	if (!fingerprint_is_hashed(print))
		return;
	DL_FOREACH(upstream->exchange.process->proxy.requests, request) {
		const struct upstream_try *own = candidates_obstacle(request, upstream);

		if (own && !fingerprint_shares_more(&request->exchange.request.print,
						    &own->exchange.request.print, print))
			request->is_ambiguous = true;
	}
}

/* A proxy that rewrites bodies sends tries that match no request. */
static void suspect_rewriting(const struct upstream_try *upstream)
{
	const char *method = upstream->exchange.request.print.method;
	struct proxy_request *request;

	DL_FOREACH2(upstream->exchange.process->proxy.seekers, request, seeker_next)
		if (candidates_just_read(request, chain_try_start(upstream)) &&
		    !strcmp(method, request->exchange.request.print.method))
			request->may_have_left = true;
}

/* Returns false if the try has to go on waiting. */
static bool resolve(struct joiner *joiner, struct upstream_try *upstream)
{
	struct candidates found;

	candidates_find(upstream, &found);
	if (!found.count && upstream->exchange.is_first && !upstream->connected_early &&
	    !upstream->has_had_candidates) {
		upstream->connected_early = true;
		candidates_find(upstream, &found);
	}
	if (!found.count) {
		if (!upstream->is_ambiguous)
			doubt_lookalikes(upstream);
		suspect_rewriting(upstream);
		upstream->is_stray = !upstream->has_had_candidates;
		remove_try(joiner, upstream);
		return true;
	}
	upstream->has_had_candidates = true;

	struct proxy_request *source =
		upstream->is_ambiguous ? NULL : candidates_choose(&found, upstream);

	if (!source)
		return false;
	match_join(joiner, source, upstream);
	marks_hand_down(joiner, &source->exchange, &upstream->exchange);
	return true;
}

/* Each join, and each request that ends, may leave a waiting try with one candidate. */
static void eliminate(struct joiner *joiner, struct proxy *proxy)
{
	struct upstream_try *upstream, *next;
	bool has_progressed = true;

	for (int round = 0; has_progressed && round < ELIMINATION_ROUNDS_MAX; round++) {
		size_t count = 0;

		has_progressed = false;
		DL_FOREACH_SAFE(proxy->unmatched, upstream, next)
			if (upstream->has_had_candidates && count++ < CANDIDATES_MAX &&
			    resolve(joiner, upstream))
				has_progressed = true;
	}
}

void match_try(struct joiner *joiner, struct upstream_try *upstream)
{
	if (upstream->is_matching && !upstream->exchange.is_opaque && resolve(joiner, upstream))
		eliminate(joiner, &upstream->exchange.process->proxy);
}

void match_try_ended(struct joiner *joiner, struct upstream_try *upstream)
{
	const struct exchange *sent = &upstream->exchange;
	struct proxy *proxy = &sent->process->proxy;

	if (upstream->source)
		update_seeking(upstream->source);
	match_try(joiner, upstream);
	if (upstream->is_stray && sent->answer.status) {
		proxy->stray.began_mono_ns = sent->request.began.mono_ns;
		proxy->stray.status = sent->answer.status;
		memcpy(proxy->stray.method, sent->request.print.method,
		       sizeof(proxy->stray.method));
	}
}

void match_tries_of(struct joiner *joiner, const struct proxy_request *request)
{
	struct upstream_try *upstream, *next;

	DL_FOREACH_SAFE(request->exchange.process->proxy.unmatched, upstream, next)
		if (candidates_include(request, upstream))
			resolve(joiner, upstream);
}

void match_close(struct joiner *joiner, struct proxy_request *request)
{
	remove_request(joiner, request);
	eliminate(joiner, &request->exchange.process->proxy);
}

void match_drop_try(struct joiner *joiner, struct upstream_try *upstream)
{
	upstream->is_ambiguous = true;
	remove_try(joiner, upstream);
}

void match_forget(struct joiner *joiner, struct exchange *exchange)
{
	struct proxy_request *request = exchange_at_proxy(exchange);
	struct upstream_try *upstream = exchange_as_try(exchange);

	if (request && request->is_matching) {
		request->is_blind = true;
		remove_request(joiner, request);
	} else if (upstream && upstream->is_matching && exchange->is_opaque) {
		opaque_tries_remove(joiner, upstream);
	} else if (upstream && upstream->is_matching) {
		/* Its source would otherwise seem not to have been forwarded. */
		exchange->process->proxy.opaque_mono_ns = exchange->request.began.mono_ns;
		remove_try(joiner, upstream);
	}
}
