#include "timeline/join/expiry.h"

#include "timeline/join/ending.h"
#include "timeline/model/lifetime.h"

/* An exchange that is still open gets a second period, in which its marks can come. */
bool expiry_check(struct joiner *joiner, struct exchange *exchange)
{
	if (joiner->model->now_mono_ns - exchange->life.since_mono_ns < OPEN_MAX_NS)
		return false;
	lifetime_renew(joiner->model, exchange);
	if (exchange_is_pending(exchange))
		ending_conclude(joiner, exchange);
	else if (exchange->result || exchange->was_expired)
		ending_lost(joiner, exchange);
	exchange->was_expired = true;
	return true;
}

/* An answer that cannot be read is not over while it waits for the sender to take it. */
static bool awaits_room(const struct exchange *exchange)
{
	const struct conn *conn = exchange->conn;

	return exchange->is_opaque && conn->wire && conn->wire->is_socket_full &&
	       !conn->left_mono_ns;
}

/* These are in no order. Most are packed again at once, and the shelf then keeps their time. */
static void check_unpacked(struct joiner *joiner)
{
	const struct model *model = joiner->model;

	joiner->checked_mono_ns = model->now_mono_ns;
	for (struct exchange *at = model->exchanges, *next; at && at != model->first_in_order;
	     at = next) {
		next = at->next;
		expiry_check(joiner, at);
	}
}

void expiry_tick(struct joiner *joiner)
{
	const struct model *model = joiner->model;
	struct edge *edge, *next;

	DL_FOREACH_SAFE2(joiner->due, edge, next, due_next)
		if (edge->due_mono_ns <= model->now_mono_ns && !awaits_room(edge->exchange))
			ending_conclude(joiner, edge->exchange);
	if (model->now_mono_ns - joiner->checked_mono_ns >= SECOND_NS)
		check_unpacked(joiner);
	while (model->first_in_order && expiry_check(joiner, model->first_in_order))
		;
}

void expiry_write_all(struct joiner *joiner)
{
	struct exchange *exchange;

	DL_FOREACH(joiner->model->exchanges, exchange)
		ending_conclude(joiner, exchange);
}

void expiry_discard(struct joiner *joiner, struct exchange *exchange)
{
	if (exchange->result)
		ending_conclude(joiner, exchange);
	ending_lost(joiner, exchange);
}

void expiry_discard_all(struct joiner *joiner)
{
	struct exchange *exchange;

	DL_FOREACH(joiner->model->exchanges, exchange)
		expiry_discard(joiner, exchange);
}
