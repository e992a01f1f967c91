#include "timeline/join/borrowing.h"

#include "timeline/emit/counts.h"
#include "timeline/join/identity.h"
#include "timeline/model/lifetime.h"

void borrowing_begin_try(const struct joiner *joiner, struct upstream_try *upstream)
{
	if (upstream->exchange.process->proxy.undecoded_count)
		upstream->reading = provider_begin(joiner->model->options.providers);
}

bool borrowing_is_awaited(const struct exchange *exchange)
{
	return exchange->request.is_undecoded && exchange->role == EXCHANGE_AT_PROXY &&
	       exchange_is_pending(exchange) && !exchange->edge->has_borrowed;
}

static bool can_lend(const struct upstream_try *upstream)
{
	return upstream->reading && upstream->exchange.request.print.method[0];
}

void borrowing_join(struct joiner *joiner, struct proxy_request *request,
		    const struct upstream_try *upstream)
{
	struct edge *edge = request->exchange.edge;

	if (!borrowing_is_awaited(&request->exchange) || !can_lend(upstream))
		return;
	edge->has_borrowed = true;
	identity_path(joiner, edge, &upstream->exchange.request);
	request->exchange.process->proxy.has_lent_wanted_path |= edge->is_wanted;
	if (edge->reading)
		provider_borrow_headers(edge->reading, upstream->reading);
	if (request->exchange.request.print.body.is_whole)
		identity_end(joiner, edge);
}

/* Whether --path may have left a callback out only because the proxy changed its path. */
static bool may_be_wanted(const struct exchange *exchange)
{
	const struct proxy *proxy = &exchange->process->proxy;

	return exchange->request.print.body.length &&
	       (proxy->rewrites_targets || !(proxy->keeps_targets || proxy->has_lent_wanted_path));
}

const struct request *borrowing_lent_head(const struct exchange *exchange)
{
	const struct proxy_request *request = exchange_at_proxy(exchange);
	const struct upstream_try *upstream;

	if (!exchange->edge->has_borrowed || request->is_ambiguous)
		return NULL;
	LL_FOREACH2(request->tries, upstream, next_try)
		if (can_lend(upstream))
			return &upstream->exchange.request;
	return NULL;
}

/* The method and path are copied only now: a match takes a method to mean that headers are known.
 */
void borrowing_conclude(struct joiner *joiner, struct exchange *exchange)
{
	struct request *own = &exchange->request;
	struct edge *edge = exchange->edge;

	if (!own->is_undecoded)
		return;

	const struct request *lent = borrowing_lent_head(exchange);

	if (lent) {
		memcpy(own->print.method, lent->print.method, sizeof(own->print.method));
		lifetime_keep_path(exchange, lent->path, lent->path_length);
	} else if (edge->has_borrowed) {
		/* The try has turned out to be perhaps another request's. */
		identity_forget(joiner, edge);
		edge->is_wanted = !joiner->model->options.path_count;
	}
	if (!lent || (!edge->is_wanted && may_be_wanted(exchange)))
		counts_unseen(joiner->emitter, exchange->conn, UNSEEN_HTTP2_HEADERS);
}
