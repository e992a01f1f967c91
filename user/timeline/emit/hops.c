#include "timeline/emit/hops.h"

#include "record/fields.h"
#include "timeline/emit/address.h"
#include "timeline/emit/emitter.h"
#include "timeline/model/chain.h"
#include "timeline/model/tenants.h"

/* Past the limit, the oldest hop behind the edge makes room. */
static struct hop *new_hop(struct callback *callback)
{
	if (callback->hop_count == RECORD_HOPS_MAX)
		memmove(&callback->hops[1], &callback->hops[2],
			(--callback->hop_count - 1) * sizeof(struct hop));
	struct hop *hop = &callback->hops[callback->hop_count++];

	hop_init(hop);
	return hop;
}

/*
 * `sent` is the exchange as the hop's client saw it. `conn` and `received` are the hop's own side
 * of it, and may be NULL.
 */
static struct hop *add_hop(const struct draft *draft, const struct exchange *sent,
			   const struct conn *conn, const struct exchange *received)
{
	const struct process *process = received ? received->process
					: conn	 ? conn->process
						 : sent->conn->peer_process;
	struct hop *hop = new_hop(draft->callback);

	address_format(hop->address, &sent->conn->server, sent->conn->path);
	if (sent->role == EXCHANGE_TRY)
		address_format(hop->caller, &sent->conn->client, NULL);
	hop->container = *tenant_container(conn ? conn->tenant : sent->conn->peer_tenant);
	hop->reused = sent->reused;
	hop->status = draft_status(sent);
	if (sent->is_opaque || (received && received->is_opaque))
		hop->opaque = TRUTH_TRUE;
	hop->result = sent->result;
	if (!hop->result)
		hop->result = draft->outcome == OUTCOME_UNFINISHED ? HOP_UNFINISHED : HOP_ABANDONED;
	if (process) {
		bool is_proxy = received ? exchange_at_proxy(received) != NULL : process->is_proxy;

		hop->role = is_proxy ? ROLE_PROXY : ROLE_APP;
		hop->pid = process->pid ? (int64_t)process->pid : NUMBER_NULL;
		COPY_TEXT(hop->name, process->name);
	}
	if (conn && sent->is_first)
		hop->accepted_at = draft_at(draft, conn->accepted_mono_ns);
	if (received)
		hop->read_at = draft_at(draft, received->request.began.mono_ns);
	if (received && received->result == HOP_ANSWERED)
		hop->replied_at = draft_at(draft, received->answer.latest.mono_ns);
	return hop;
}

static void add_tries(const struct draft *draft, const struct proxy_request *request)
{
	while (request && !request->is_ambiguous) {
		const struct exchange *callee = NULL;
		const struct upstream_try *upstream;

		LL_FOREACH2(request->tries, upstream, next_try) {
			const struct exchange *sent = &upstream->exchange;

			callee = chain_whole_callee(upstream);
			add_hop(draft, sent,
				callee ? callee->conn : chain_peer(draft->model, sent->conn),
				callee);
		}
		request = exchange_at_proxy(callee);
	}
}

static bool may_be_same_status(int a, int b)
{
	return a == b || a == STATUS_UNKNOWN || b == STATUS_UNKNOWN;
}

/* The app answered if its status went all the way back. Null where the chain cannot be followed. */
static enum answered_by who_answered(const struct proxy_request *request)
{
	while (request) {
		const struct upstream_try *last = chain_last_try(request);
		int status = last ? last->exchange.answer.status : 0;

		if (!chain_is_certain(request))
			return ANSWERED_BY_NULL;
		/* The proxy would say the same of an answer that it found invalid. */
		if (status && last->exchange.is_opaque && request->exchange.answer.status == 502)
			return ANSWERED_BY_NULL;
		if (!status || !may_be_same_status(status, request->exchange.answer.status))
			return ANSWERED_BY_EDGE;
		request = last->callee && last->callee->answer.status
				  ? exchange_at_proxy(last->callee)
				  : NULL;
	}
	return ANSWERED_BY_APP;
}

void hops_fill(const struct draft *draft)
{
	const struct exchange *edge = draft->edge;
	struct hop *first = add_hop(draft, edge, edge->conn, edge);

	draft->callback->opaque = first->opaque;
	draft->callback->container = first->container;
	if (draft->outcome == OUTCOME_SENDER_LEFT)
		first->result = HOP_ABANDONED;
	add_tries(draft, exchange_at_proxy(edge));
	if (draft->outcome == OUTCOME_ANSWERED)
		draft->callback->answered_by = who_answered(exchange_at_proxy(edge));
}
