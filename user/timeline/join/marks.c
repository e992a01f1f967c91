#include "timeline/join/marks.h"

#include "timeline/emit/mark.h"
#include "timeline/join/attempts.h"
#include "timeline/model/chain.h"
#include "timeline/model/lifetime.h"

static void give(struct joiner *joiner, struct exchange *exchange, struct receipt receipt)
{
	struct upstream_try *upstream = exchange_as_try(exchange);

	exchange->receipt = receipt;
	if (upstream && chain_awaits_callee(upstream))
		upstream->keeps_receipt = true;
	mark_write_missing(joiner->emitter, exchange);
	if (receipt.serial && receipt.event_key && chain_reached_app(exchange) &&
	    joiner->model->options.has_id_probe)
		attempts_keep_receipt(joiner->attempts, &exchange->receipt);
}

void marks_start(struct joiner *joiner, struct exchange *edge, struct receipt receipt)
{
	/* Probes that pass an event id leave their stamps at the edge, even where it is a proxy. */
	if (edge->role == EXCHANGE_AT_PROXY)
		for (int kind = PROBE_DONE; kind < PROBE_COUNT; kind++)
			mark_write_firing(joiner->emitter, &receipt, kind,
					  edge->firings.mono_ns[kind], ENTRY_NULL);
	give(joiner, chain_deepest(edge), receipt);
}

void marks_hand_down(struct joiner *joiner, struct exchange *from, struct exchange *to)
{
	struct receipt receipt = from->receipt;

	if (!receipt.exists)
		return;
	from->receipt = (struct receipt){0};
	give(joiner, chain_deepest(to), receipt);
	marks_let_go(joiner, from);
}

void marks_let_go(struct joiner *joiner, struct exchange *exchange)
{
	struct upstream_try *upstream = exchange_as_try(exchange);

	if (!upstream)
		return;
	upstream->keeps_receipt = false;
	lifetime_review(joiner->model, exchange);
}
