#include "timeline/join/lookalikes.h"

#include "timeline/join/candidates.h"
#include "timeline/join/match.h"
#include "timeline/join/stake.h"
#include "timeline/model/chain.h"
#include "timeline/model/lifetime.h"

static bool may_be_own(const struct proxy_request *request, const struct upstream_try *upstream)
{
	return upstream->has_had_candidates && candidates_include(request, upstream);
}

/* Of the waiting tries that may be the request's. It has every candidate that the others have. */
static const struct upstream_try *latest_try(const struct proxy_request *request)
{
	const struct upstream_try *upstream, *latest = NULL;

	DL_FOREACH(request->exchange.process->proxy.unmatched, upstream)
		if (may_be_own(request, upstream) &&
		    (!latest || chain_try_start(upstream) > chain_try_start(latest)))
			latest = upstream;
	return latest;
}

static enum stake highest_stake(const struct model *model, const struct upstream_try *upstream)
{
	const struct proxy_request *request;
	enum stake highest = STAKE_NONE;

	DL_FOREACH2(upstream->exchange.process->proxy.seekers, request, seeker_next)
		if (candidates_include(request, upstream))
			highest = later(highest, stake_of(model, &request->exchange));
	return highest;
}

/* Returns false, and changes nothing, if one of the tries may be a callback's. */
static bool drop_tries(struct joiner *joiner, struct proxy_request *request,
		       const struct upstream_try *latest)
{
	struct proxy *proxy = &request->exchange.process->proxy;
	enum stake stake = highest_stake(joiner->model, latest);
	struct upstream_try *upstream, *next;
	struct proxy_request *other;

	if (stake == STAKE_CALLBACK)
		return false;
	DL_FOREACH2(proxy->seekers, other, seeker_next)
		other->is_ambiguous |= candidates_include(other, latest);
	DL_FOREACH_SAFE(proxy->unmatched, upstream, next) {
		if (!may_be_own(request, upstream))
			continue;
		upstream->exchange.stake = stake;
		match_drop_try(joiner, upstream);
		lifetime_list_conn(joiner->model, upstream->exchange.conn, LIST_STIRRED);
	}
	request->is_ambiguous = true;
	return true;
}

void lookalikes_give_up(struct joiner *joiner, struct proxy_request *request)
{
	if (!request->is_seeking || stake_of(joiner->model, &request->exchange) == STAKE_CALLBACK)
		return;

	const struct upstream_try *latest = latest_try(request);

	if (latest ? drop_tries(joiner, request, latest) : request->is_ambiguous)
		match_close(joiner, request);
}

bool lookalikes_wait(const struct proxy_request *request)
{
	return latest_try(request);
}
