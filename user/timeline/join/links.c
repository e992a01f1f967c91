#include "timeline/join/links.h"

#include "timeline/join/marks.h"
#include "timeline/model/chain.h"
#include "timeline/model/lifetime.h"

void links_add_try(struct joiner *joiner, struct proxy_request *request,
		   struct upstream_try *upstream)
{
	struct upstream_try **place = &request->tries;

	while (*place && chain_try_start(*place) <= chain_try_start(upstream))
		place = &(*place)->next_try;
	upstream->next_try = *place;
	*place = upstream;
	upstream->source = request;
	if (++request->try_count > TRIES_MAX && request->tries->next_try) {
		/* The second try goes, since the segments need only the first and the last. */
		struct upstream_try *second = request->tries->next_try;

		request->tries->next_try = second->next_try;
		request->try_count--;
		second->source = NULL;
		lifetime_review(joiner->model, &second->exchange);
	}
}

/* Both ends of an upstream connection carry the same bytes, and the write is always seen first. */
void links_find_caller(struct joiner *joiner, struct exchange *callee)
{
	struct conn *peer = chain_peer(joiner->model, callee->conn);
	struct exchange *sent;

	if (!peer)
		return;
	bool has_same_offsets = !peer->is_old && !callee->conn->is_old && !callee->is_opaque;

	DL_FOREACH2(peer->exchanges, sent, conn_next) {
		struct upstream_try *upstream = exchange_as_try(sent);

		if (!upstream || upstream->callee || sent->answer.status || sent->is_lost ||
		    (callee->is_opaque && sent->conn_next) ||
		    sent->request.stream != callee->request.stream ||
		    (has_same_offsets && sent->request.offset != callee->request.offset))
			continue;
		upstream->callee = callee;
		callee->caller = upstream;
		marks_hand_down(joiner, sent, callee);
		return;
	}
}
