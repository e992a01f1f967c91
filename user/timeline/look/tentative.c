#include "timeline/look/tentative.h"

#include "timeline/join/dials.h"
#include "timeline/join/opaque_tries.h"
#include "timeline/model/chain.h"

static void remove_try(struct tentative *tentative)
{
	if (!tentative->place)
		return;
	(*tentative->place)->source = NULL;
	*tentative->place = NULL;
	tentative->place = NULL;
}

static void add_try(struct tentative *tentative, struct upstream_try *upstream)
{
	struct upstream_try *last = chain_last_try(tentative->request);

	tentative->place = last ? &last->next_try : &tentative->request->tries;
	*tentative->place = upstream;
	upstream->source = tentative->request;
}

/* Takes one of the look's steps. With none left, nothing can be said of the request's tries. */
static bool step(struct looker *looker, struct tentative *tentative)
{
	if (looker->steps > 0)
		looker->steps--;
	else
		tentative->request->is_ambiguous = true;
	return looker->steps > 0;
}

static void add_twin(struct tentative *tentative, struct upstream_try *upstream)
{
	if (tentative->twin_count < CANDIDATES_MAX)
		tentative->twins[tentative->twin_count] = upstream;
	tentative->twin_count++;
}

/* The twins stand only if there is a try for each of the requests that compete for them. */
static void conclude_twins(struct tentative *tentative, size_t tries, size_t requests)
{
	bool is_sure = tries >= requests && requests <= CANDIDATES_MAX &&
		       tentative->twin_count <= CANDIDATES_MAX && !tentative->request->is_ambiguous;

	if (is_sure && tentative->twin_count == 1)
		add_try(tentative, tentative->twins[0]);
	else
		tentative->request->is_ambiguous = true;
	if (!is_sure || tentative->twin_count == 1)
		tentative->twin_count = 0;
}

/* Whether an open try that waits for its source could be this request's. */
static bool may_be_own(struct looker *looker, const struct proxy_request *request,
		       const struct upstream_try *upstream, struct candidates *found)
{
	if (upstream->exchange.result || !candidates_include(request, upstream))
		return false;
	candidates_find(upstream, found);
	looker->steps -= request->exchange.process->proxy.request_count;

	struct proxy_request *chosen = candidates_choose(found, upstream);

	if (chosen == request)
		*found = (struct candidates){1, {chosen}};
	return !chosen || chosen == request;
}

/* Returns false if no try that can be read could be the request's. */
static bool join_readable(struct looker *looker, struct tentative *tentative)
{
	struct proxy_request *request = tentative->request;
	struct upstream_try *unmatched = request->exchange.process->proxy.unmatched, *upstream;
	struct candidates found, most = {0};
	size_t tries = 0;

	for (upstream = unmatched; upstream && step(looker, tentative); upstream = upstream->next) {
		if (!may_be_own(looker, request, upstream, &found))
			continue;
		request->is_ambiguous |= upstream->is_ambiguous || found.count > CANDIDATES_MAX;
		if (request->is_ambiguous)
			break;
		add_twin(tentative, upstream);
		if (found.count > most.count)
			most = found;
	}
	if (!tentative->twin_count)
		return request->is_ambiguous;
	/* The one that was read first could be the source of any try of theirs. */
	for (upstream = unmatched; upstream && step(looker, tentative); upstream = upstream->next)
		tries += !upstream->exchange.result && !upstream->is_ambiguous &&
			 candidates_include(most.requests[0], upstream);
	conclude_twins(tentative, tries, most.count);
	return true;
}

/* Returns false if no try that cannot be read is open for the request, on this host. */
static bool join_opaque(struct looker *looker, struct tentative *tentative)
{
	struct proxy_request *request = tentative->request, *other;
	const struct proxy *proxy = &request->exchange.process->proxy;
	size_t tries = 0, requests = 0;

	for (struct upstream_try *upstream = proxy->opaque_tries;
	     upstream && step(looker, tentative); upstream = upstream->next) {
		const struct conn *conn = upstream->exchange.conn;

		tries += !upstream->exchange.result;
		if (opaque_tries_is_open_for(looker->joiner->model, request, upstream) &&
		    (conn->peer_id || conn->server.is_unix))
			add_twin(tentative, upstream);
	}
	if (!tentative->twin_count)
		return request->is_ambiguous;
	/* Unless it alone had just been read, every request that may have left needs a try. */
	if (tentative->twin_count > 1 || !tentative->twins[0]->has_had_candidates)
		for (other = proxy->requests; other && step(looker, tentative); other = other->next)
			requests += other->may_have_left && !other->tries;
	conclude_twins(tentative, tries, requests);
	return true;
}

static bool join_dial(struct looker *looker, struct tentative *tentative)
{
	struct proxy_request *request = tentative->request;

	if (!request->exchange.process->proxy.dials || !step(looker, tentative))
		return false;

	struct conn *dial = dials_find_open(request, &looker->steps);

	if (dial)
		add_try(tentative, exchange_as_try(lifetime_sketch(looker->joiner->model, dial,
								   &tentative->dial)));
	return dial;
}

/* Soon after a loss, a try may have been joined to the wrong one of several identical requests. */
static bool is_in_doubt(struct looker *looker, struct tentative *tentative)
{
	const struct exchange *own = &tentative->request->exchange;

	if (own->request.began.mono_ns >= looker->joiner->model->doubt_until_mono_ns)
		return false;
	for (const struct proxy_request *other = own->process->proxy.requests;
	     other && step(looker, tentative); other = other->next)
		if (&other->exchange != own &&
		    fingerprint_matches(&other->exchange.request.print, &own->request.print))
			return true;
	return tentative->request->has_twin;
}

/* Returns whether the request's last try is known, and is open or has succeeded. */
static bool is_followed(struct looker *looker, struct tentative *tentative)
{
	struct proxy_request *request = tentative->request;
	const struct exchange *last = chain_next(&request->exchange);

	if (!request->is_matching || !chain_is_certain(request))
		return false;
	if (last && is_in_doubt(looker, tentative))
		request->is_ambiguous = true;
	else if (last && last->is_lost)
		request->is_blind = true;
	else if (last && (!last->result || candidates_succeeded(last)))
		return chain_is_certain(request);
	else if (!join_readable(looker, tentative) &&
		 !(request->may_have_left && join_opaque(looker, tentative)) &&
		 !join_dial(looker, tentative))
		request->is_blind = request->may_have_left && !last;
	return false;
}

void tentative_join(struct looker *looker, struct exchange *edge, struct tentative *tentative)
{
	struct proxy_request *request = exchange_at_proxy(edge);

	tentative->request = NULL;
	tentative->place = NULL;
	tentative->twin_count = 0;
	for (; request; request = exchange_at_proxy(chain_whole_callee(chain_last_try(request)))) {
		tentative->request = request;
		tentative->was_ambiguous = request->is_ambiguous;
		tentative->was_blind = request->is_blind;
		if (!is_followed(looker, tentative))
			break;
	}
}

void tentative_suppose(struct tentative *tentative, struct upstream_try *twin)
{
	remove_try(tentative);
	tentative->request->is_ambiguous = !twin;
	if (twin)
		add_try(tentative, twin);
}

void tentative_undo(struct tentative *tentative)
{
	if (!tentative->request)
		return;
	remove_try(tentative);
	tentative->request->is_ambiguous = tentative->was_ambiguous;
	tentative->request->is_blind = tentative->was_blind;
}
