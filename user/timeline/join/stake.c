#include "timeline/join/stake.h"

#include "timeline/model/chain.h"

bool stake_has_id(const struct edge *edge)
{
	const struct provider_facts *facts = edge->facts;

	return facts && (facts->event_id[0] || facts->payment_id[0] || facts->order_id[0]);
}

static bool carries_data(const struct request *request)
{
	return request->print.body.length || !strcmp(request->print.method, "POST") ||
	       !strcmp(request->print.method, "PUT");
}

bool stake_may_be_callback(const struct exchange *exchange)
{
	const struct request *request = &exchange->request;
	const struct provider_facts *facts = exchange->edge->facts;

	if (!request->has_head || request->is_undecoded || stake_has_id(exchange->edge))
		return true;
	if (exchange->request.is_from_browser || !carries_data(request))
		return false;
	return !facts || facts->provider || facts->read_whole != TRUTH_TRUE;
}

static bool judges_others(const struct model *model)
{
	return model->options.all_requests || model->options.path_count;
}

static enum stake stake_of_pending(const struct model *model, const struct exchange *exchange)
{
	const struct edge *edge = exchange->edge;

	/* Headers are searched for an id only at the request's end. */
	if (stake_may_be_callback(exchange) ||
	    (edge->facts ? edge->facts->provider != NULL
			 : edge->reading && !exchange->request.is_from_browser))
		return STAKE_CALLBACK;
	/* Until a callback is recognised, such a request is judged in their place. */
	if (edge->is_wanted && !model->has_recognised && !exchange->request.is_from_browser &&
	    carries_data(&exchange->request))
		return STAKE_SELECTED;
	return edge->is_wanted && judges_others(model) ? STAKE_SELECTED : STAKE_NONE;
}

enum stake stake_of(const struct model *model, const struct exchange *exchange)
{
	const struct exchange *origin = chain_origin(exchange);
	const struct upstream_try *upstream = exchange_as_try(origin);

	if (exchange_is_pending(origin))
		return stake_of_pending(model, origin);
	if (origin->stake || exchange->stake)
		return origin->stake ?: exchange->stake;
	if (!origin->request.has_head || exchange->receipt.exists)
		return STAKE_CALLBACK;
	/* A try is matched only once its body is whole. */
	if (origin->request.is_from_browser && !origin->request.print.body.is_whole &&
	    !judges_others(model))
		return STAKE_NONE;
	/* It is joined to no request on a traced port, but may yet be, or could not be told apart.
	 */
	return upstream && (upstream->is_matching ||
			    (upstream->has_had_candidates && carries_data(&origin->request)))
		       ? STAKE_CALLBACK
		       : STAKE_NONE;
}

void stake_fix(const struct model *model, struct exchange *edge)
{
	enum stake stake = stake_of_pending(model, edge);

	edge->conn->has_had_callback |= stake == STAKE_CALLBACK;
	for (struct exchange *at = edge; at; at = chain_next(at))
		at->stake = stake;
}
