#include "timeline/join/dials.h"

#include <string.h>

#include "timeline/join/links.h"
#include "timeline/model/chain.h"
#include "timeline/model/lifetime.h"

/* A proxy connects this soon after a read or a failure, and acts this soon on a failure. */
#define ADJACENT_NS (20 * MS_NS)
/*
 * A dial that fills little of a request's wait could be a health check that fell in it by chance,
 * so it has to lie this close to the wait's start or end, unless something else speaks for it.
 */
#define IMMEDIATE_NS (2 * MS_NS)
/* A proxy that pauses before it tries again does so for longer than this. */
#define RETRY_NS (100 * MS_NS)
#define NO_FIT UINT64_MAX

void dials_add(struct joiner *joiner, struct conn *conn)
{
	struct proxy *proxy = &conn->process->proxy;

	conn->is_dial = true;
	DL_APPEND2(proxy->dials, conn, dial_prev, dial_next);
	if (++proxy->dial_count > DIALS_MAX)
		dials_remove(joiner, proxy->dials);
}

void dials_renew(struct joiner *joiner, struct conn *conn, uint64_t mono_ns)
{
	if (conn->exchanges || !(conn->has_request || conn->is_old))
		return;
	dials_remove(joiner, conn);
	conn->dialed_mono_ns = mono_ns;
	dials_add(joiner, conn);
}

void dials_remove(struct joiner *joiner, struct conn *conn)
{
	if (!conn->is_dial)
		return;
	conn->is_dial = false;
	conn->process->proxy.sought_dial = NULL;
	DL_DELETE2(conn->process->proxy.dials, conn, dial_prev, dial_next);
	conn->process->proxy.dial_count--;
	lifetime_review_conn(joiner->model, conn);
}

/* It was refused, is unanswered, is still in its TLS handshake, or awaits a ping's answer. */
static bool has_failed(const struct conn *dial)
{
	if (dial->ping.sent_mono_ns)
		return !dial->ping.answered_mono_ns;
	if (dial->hello_mono_ns && dial->peer_id && !dial->has_opaque_peer)
		return true;
	return !dial->established_mono_ns || (dial->has_handshake && !dial->tls_mono_ns);
}

void dials_closed(struct joiner *joiner, struct conn *conn)
{
	if (!has_failed(conn))
		dials_remove(joiner, conn);
}

void dials_expire(struct joiner *joiner, uint64_t age_ns)
{
	struct process *process, *next;
	struct conn *oldest;

	HASH_ITER(hh, joiner->model->processes, process, next)
		while ((oldest = process->proxy.dials) &&
		       joiner->model->now_mono_ns - oldest->dialed_mono_ns >= age_ns)
			dials_remove(joiner, oldest);
}

static uint64_t failed_at(const struct joiner *joiner, const struct conn *dial)
{
	if (dial->left_mono_ns)
		return dial->left_mono_ns;
	return dial->closed_mono_ns ? dial->closed_mono_ns : joiner->model->now_mono_ns;
}

static bool is_same_server(const struct conn *one, const struct conn *other)
{
	return !memcmp(&one->server, &other->server, sizeof(one->server)) &&
	       !strcmp(one->path ?: "", other->path ?: "");
}

static bool is_brief(const struct joiner *joiner, const struct conn *dial)
{
	return failed_at(joiner, dial) - dial->dialed_mono_ns < ADJACENT_NS;
}

/* The request has tried the same server, or has no try and got the proxy's error just after. */
static bool is_expected(const struct proxy_request *request, const struct conn *dial,
			uint64_t after_ns)
{
	for (const struct upstream_try *each = request->tries; each; each = each->next_try)
		if (is_same_server(each->exchange.conn, dial))
			return true;
	return !request->tries && request->exchange.answer.status >= 500 && after_ns < ADJACENT_NS;
}

/*
 * A crowd's brief dials all fit each of its requests. One that has taken its own leaves those
 * beside it, unless the proxy goes from one server to the next and never pauses.
 */
static bool is_anothers(const struct joiner *joiner, const struct proxy_request *request,
			const struct conn *dial, bool fills_wait)
{
	bool is_beside_own = false, has_paused = !fills_wait;

	for (const struct upstream_try *each = request->tries; each; each = each->next_try) {
		const struct conn *own = each->exchange.conn;

		if (each->exchange.request.began.mono_ns || !is_brief(joiner, own))
			continue;
		if (own->dialed_mono_ns >= dial->dialed_mono_ns + RETRY_NS ||
		    dial->dialed_mono_ns >= own->dialed_mono_ns + RETRY_NS)
			has_paused = true;
		else if (is_same_server(own, dial))
			return true;
		else
			is_beside_own = true;
	}
	return is_beside_own && has_paused;
}

/* How badly a dial fits a wait: the less of it the dial explains, the worse. */
static uint64_t misfit(const struct joiner *joiner, const struct proxy_request *request,
		       const struct conn *dial, uint64_t from_mono_ns, uint64_t to_mono_ns)
{
	uint64_t end_mono_ns = failed_at(joiner, dial);
	bool is_open = !dial->left_mono_ns && !dial->closed_mono_ns;

	/* An answered request cannot be waiting on a dial that is still open. */
	if (!has_failed(dial) || end_mono_ns > to_mono_ns ||
	    (is_open && request->exchange.answer.status))
		return NO_FIT;
	uint64_t before_ns = dial->dialed_mono_ns - from_mono_ns;
	uint64_t after_ns = to_mono_ns - end_mono_ns;
	bool fills_wait = before_ns + after_ns < end_mono_ns - dial->dialed_mono_ns + ADJACENT_NS;

	if (before_ns >= ADJACENT_NS && (after_ns >= ADJACENT_NS || is_open))
		return NO_FIT;
	if (before_ns >= IMMEDIATE_NS && (after_ns >= IMMEDIATE_NS || is_open) && !fills_wait &&
	    !is_expected(request, dial, after_ns))
		return NO_FIT;
	if (!is_brief(joiner, dial))
		return before_ns + after_ns;
	if (is_anothers(joiner, request, dial, fills_wait))
		return NO_FIT;
	/* Best is the first after the wait's start, and then the last before its end. */
	return to_mono_ns - from_mono_ns +
	       (before_ns < ADJACENT_NS ? before_ns : ADJACENT_NS + after_ns);
}

/* The failed dial within these times that fits them best, if it touches either end. */
static struct conn *best_dial(const struct joiner *joiner, const struct proxy_request *request,
			      uint64_t from_mono_ns, uint64_t to_mono_ns)
{
	struct conn *oldest = request->exchange.process->proxy.dials, *best = NULL;
	uint64_t least_ns = NO_FIT - 1;

	for (struct conn *dial = oldest ? oldest->dial_prev : NULL;
	     dial && dial->dialed_mono_ns >= from_mono_ns;
	     dial = dial == oldest ? NULL : dial->dial_prev) {
		uint64_t misfit_ns = misfit(joiner, request, dial, from_mono_ns, to_mono_ns);

		if (misfit_ns <= least_ns) {
			least_ns = misfit_ns;
			best = dial;
		}
	}
	return best;
}

/* The dial becomes a try with no bytes. */
static void claim(struct joiner *joiner, struct proxy_request *request, struct conn *dial)
{
	struct exchange *failure = lifetime_new_exchange(joiner->model, dial);

	if (dial->left_mono_ns)
		failure->result =
			dial->established_mono_ns || dial->is_old ? HOP_CLOSED : HOP_REFUSED;
	else if (dial->closed_mono_ns)
		failure->result = HOP_ABANDONED;
	if (failure->result)
		failure->ended_mono_ns = failed_at(joiner, dial);
	links_add_try(joiner, request, exchange_as_try(failure));
	dials_remove(joiner, dial);
}

/* Looks in each stretch in which the request had no try. Returns whether it found a dial. */
static bool claim_one(struct joiner *joiner, struct proxy_request *request)
{
	const struct exchange *waiting = &request->exchange;
	uint64_t from_mono_ns = waiting->request.began.mono_ns;

	for (const struct upstream_try *upstream = request->tries;; upstream = upstream->next_try) {
		uint64_t to_mono_ns =
			upstream ? chain_try_start(upstream) : joiner->model->now_mono_ns;
		struct conn *dial = best_dial(joiner, request, from_mono_ns, to_mono_ns);

		if (dial)
			claim(joiner, request, dial);
		if (dial || !upstream)
			return dial != NULL;
		const struct exchange *sent = &upstream->exchange;

		/* No try follows one that is still open, or whose answer was passed on. */
		if (!sent->result ||
		    (sent->answer.status && sent->answer.status == waiting->answer.status))
			return false;
		from_mono_ns = sent->ended_mono_ns;
	}
}

void dials_claim(struct joiner *joiner, struct proxy_request *request)
{
	while (request->exchange.process->proxy.dials && request->try_count < TRIES_MAX &&
	       claim_one(joiner, request))
		;
}

/* The first dial since that time, or NULL. A look asks of its requests in order, so it is near. */
static struct conn *seek(struct proxy *proxy, uint64_t mono_ns, int64_t *steps)
{
	struct conn *dial = proxy->sought_dial ?: proxy->dials;

	for (; dial != proxy->dials && dial->dial_prev->dialed_mono_ns >= mono_ns; --*steps)
		dial = dial->dial_prev;
	for (; dial->dial_next && dial->dialed_mono_ns < mono_ns; --*steps)
		dial = dial->dial_next;
	proxy->sought_dial = dial;
	return dial->dialed_mono_ns >= mono_ns ? dial : NULL;
}

struct conn *dials_find_open(const struct proxy_request *request, int64_t *steps)
{
	const struct upstream_try *last = chain_last_try(request);
	struct proxy *proxy = &request->exchange.process->proxy;
	uint64_t from_mono_ns =
		last ? last->exchange.ended_mono_ns : request->exchange.request.last_read_mono_ns;

	/* A dial that fitted and failed leads on to the one that followed it. */
	for (int round = 0; round < TRIES_MAX && from_mono_ns && proxy->dials; round++) {
		uint64_t failed_mono_ns = 0;

		for (struct conn *dial = seek(proxy, from_mono_ns, steps);
		     dial && dial->dialed_mono_ns < from_mono_ns + ADJACENT_NS;
		     dial = dial->dial_next, --*steps) {
			if (!has_failed(dial))
				continue;
			if (!dial->left_mono_ns && !dial->closed_mono_ns)
				return dial;
			failed_mono_ns = failed_mono_ns ?: dial->left_mono_ns ?: dial->closed_mono_ns;
		}
		from_mono_ns = failed_mono_ns;
	}
	return NULL;
}
