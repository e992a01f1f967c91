#include "timeline/join/intake.h"

#include "timeline/calls/calls.h"
#include "timeline/join/borrowing.h"
#include "timeline/join/dials.h"
#include "timeline/join/ending.h"
#include "timeline/join/identity.h"
#include "timeline/join/links.h"
#include "timeline/join/match.h"
#include "timeline/join/opaque_tries.h"
#include "timeline/join/pending.h"
#include "timeline/join/roles.h"
#include "timeline/join/threads.h"

void intake_begin(struct joiner *joiner, struct exchange *exchange)
{
	struct conn *conn = exchange->conn;

	if (conn->side == SIDE_UPSTREAM) {
		dials_remove(joiner, conn);
		borrowing_begin_try(joiner, exchange_as_try(exchange));
	} else if (conn->side == SIDE_INNER) {
		/* A server that has closed may go on reading, only to throw the bytes away. */
		if (conn->closed_mono_ns)
			exchange->result = HOP_CLOSED;
		else
			links_find_caller(joiner, exchange);
	} else if (conn->is_written_off) {
		conn->is_written_off = false;
	} else {
		pending_open(joiner, exchange->edge);
		if (conn->left_mono_ns)
			ending_sender_left(joiner, exchange);
	}
}

static void start_at_app(struct joiner *joiner, struct app_request *app)
{
	const struct request *request = &app->exchange.request;

	app->path_hash = XXH3_64bits(request->path, request->path_length);
	calls_begin(joiner->emitter->calls, app);
	threads_add(joiner, app);
}

void intake_head(struct joiner *joiner, struct exchange *exchange, uint64_t thread)
{
	struct app_request *app = exchange_at_app(exchange);

	if (exchange->edge)
		identity_head(joiner, exchange->edge);
	if (app)
		app->thread = thread;
	if (exchange->is_lost || exchange->result)
		return;
	if (app)
		start_at_app(joiner, app);
	else if (exchange->role == EXCHANGE_TRY)
		match_add_try(exchange_as_try(exchange));
	else
		match_add_request(exchange_at_proxy(exchange));
}

void intake_opaque(struct joiner *joiner, struct exchange *exchange)
{
	struct proxy_request *request = exchange_at_proxy(exchange);
	struct app_request *app = exchange_at_app(exchange);

	if (exchange->role == EXCHANGE_TRY) {
		opaque_tries_add(joiner, exchange_as_try(exchange));
		return;
	}
	intake_begin(joiner, exchange);
	if (exchange->edge)
		identity_forget(joiner, exchange->edge);
	/* With no body to match, the tries of such a request cannot be known. */
	if (request)
		request->is_blind = true;
	if (app) {
		app->thread = exchange->request.began.thread;
		start_at_app(joiner, app);
	}
}

void intake_again(struct joiner *joiner, struct exchange *exchange, const struct stamp *stamp)
{
	struct app_request *app = exchange_at_app(exchange);

	if (!app || !app->is_on_thread || app->entry.mono_ns)
		return;
	threads_forget(joiner, app);
	calls_withdraw(joiner->emitter->calls, app);
	exchange->request.began = *stamp;
	app->thread = stamp->thread;
	app->is_shared = false;
	start_at_app(joiner, app);
}

/* A body that a proxy sent from a file was not copied, so it is hashed where it is read. */
static bool caller_lacks_hash(const struct exchange *exchange)
{
	return exchange->caller &&
	       !fingerprint_is_hashed(&exchange->caller->exchange.request.print);
}

bool intake_needs_hash(const struct exchange *exchange)
{
	return exchange->role != EXCHANGE_AT_APP || exchange->may_be_proxys ||
	       caller_lacks_hash(exchange);
}

void intake_body(struct joiner *joiner, struct exchange *exchange)
{
	if (exchange->edge) {
		if (!borrowing_is_awaited(exchange))
			identity_end(joiner, exchange->edge);
	} else if (exchange->role == EXCHANGE_TRY) {
		if (fingerprint_is_hashed(&exchange->request.print)) {
			roles_find_source(joiner, exchange);
			match_try(joiner, exchange_as_try(exchange));
		}
	} else if (caller_lacks_hash(exchange)) {
		exchange->caller->exchange.request.print.body = exchange->request.print.body;
		match_try(joiner, exchange->caller);
	}
}
