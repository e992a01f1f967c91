#include "timeline/conn/packable.h"

#include "timeline/conn/horizon.h"
#include "timeline/emit/workers.h"
#include "timeline/join/lookalikes.h"
#include "timeline/join/stake.h"
#include "timeline/model/chain.h"

/* Whether a look may list this pending request, though it is known to be no callback. */
static bool may_be_listed(const struct model *model, const struct exchange *exchange)
{
	const char *method = exchange->request.print.method;
	bool is_post = !strcmp(method, "POST") || !strcmp(method, "PUT");

	if (!exchange->edge->is_wanted)
		return false;
	if (exchange->answer.status)
		return is_post && model->options.path_count;
	return model->options.all_requests || model->options.path_count ||
	       (is_post && !exchange->request.is_from_browser);
}

/* Whether the request may be what keeps a worker from a callback. */
static bool may_hold_worker(const struct workers *workers, const struct app_request *app,
			    enum need need)
{
	const struct worker *reader =
		app->is_serving ? workers_find(workers, workers_reader(app)) : NULL;
	uint64_t read_mono_ns = app->exchange.request.began.mono_ns;

	if (!reader)
		return app->is_serving && app->is_shared;
	if (!app->is_shared)
		return need != NEED_ANY_ROOM;
	if (need)
		return false;
	if (reader->open_jobs < 2 || reader->acted_mono_ns <= read_mono_ns)
		return true;
	/* Its handler may hang on a pool's thread, or be about to block an event loop. */
	return !app->exchange.answer.status &&
	       (workers->serving_count <= HOLDERS_SEARCHED_MAX ||
		reader->acted_mono_ns < read_mono_ns + QUIET_CONN_NS);
}

/* Whether a try may yet be joined to the request, or cast doubt on its join. */
static bool may_be_matched(const struct model *model, const struct proxy_request *request,
			   enum need need)
{
	if (request->is_seeking && (!request->exchange.answer.status || lookalikes_wait(request)))
		return true;
	return request->is_matching && model->now_mono_ns < model->doubt_until_mono_ns &&
	       (!need || stake_of(model, &request->exchange) == STAKE_CALLBACK);
}

struct exchange *packable_callback(const struct model *model, const struct bundle *bundle)
{
	for (size_t i = 0; i < bundle->exchange_count; i++)
		if (exchange_is_pending(bundle->exchanges[i]) &&
		    stake_of(model, bundle->exchanges[i]) == STAKE_CALLBACK)
			return bundle->exchanges[i];
	return NULL;
}

/* `callback` is the one that may be packed, or NULL. */
static bool can_pack_exchange(const struct follower *follower, const struct exchange *exchange,
			      const struct exchange *callback, enum need need)
{
	const struct model *model = follower->model;
	const struct proxy_request *request = exchange_at_proxy(exchange);
	const struct upstream_try *upstream = exchange_as_try(exchange);
	const struct app_request *app = exchange_at_app(exchange);

	if (stake_of(model, exchange) == STAKE_CALLBACK && chain_origin(exchange) != callback)
		return false;
	if (exchange_is_pending(exchange) &&
	    (exchange->edge->due_mono_ns ||
	     (exchange != callback && may_be_listed(model, exchange))))
		return false;
	if (request)
		return !may_be_matched(model, request, need);
	if (upstream)
		return !upstream->is_matching;
	return !app->is_on_thread ||
	       (!exchange->result && !(exchange->may_be_proxys && !exchange->answer.status) &&
		!may_hold_worker(follower->emitter->workers, app, need));
}

static bool is_quiet(const struct model *model, const struct conn *conn)
{
	return conn->list >= LIST_SPARE ||
	       conn->listed_mono_ns + (conn->is_stirred ? STIRRED_CONN_NS : QUIET_CONN_NS) <=
		       model->now_mono_ns;
}

bool packable(const struct follower *follower, const struct bundle *bundle, enum need need)
{
	const struct model *model = follower->model;
	const struct exchange *callback =
		need >= NEED_LAST_ROOM ? packable_callback(model, bundle) : NULL;

	if (callback && !stake_has_id(callback->edge))
		return false;
	for (size_t i = 0; i < bundle->exchange_count; i++)
		if (!can_pack_exchange(follower, bundle->exchanges[i], callback, need))
			return false;
	for (size_t i = 0; i < bundle->conn_count; i++) {
		const struct conn *conn = bundle->conns[i];
		const struct conn *peer = chain_peer(model, conn);

		if (!shelf_takes_id(conn->id) || conn->is_dial ||
		    !(need || is_quiet(model, conn)) || horizon_awaits_request(model, conn) ||
		    (peer && peer->peer_id != conn->id))
			return false;
	}
	return true;
}

/* Of a connection with no open request. */
static enum rank rank_of_idle(const struct conn *conn)
{
	const struct stream *stream = &conn->stream;
	const struct protocol *parser = stream->parser;

	if (conn->is_retired || horizon_carries_no_requests(conn))
		return RANK_IDLE;
	if (!stream->owes_body && !stream->opening && !stream->cipher &&
	    !(parser ? protocol_multiplexes(parser) : stream->is_decrypted))
		return RANK_IDLE;
	if (conn->has_had_callback)
		return RANK_SENDERS;
	return parser && protocol_has_tables(parser) ? RANK_TABLES : RANK_STATEFUL;
}

enum rank packable_rank(const struct model *model, const struct bundle *bundle)
{
	enum rank rank = RANK_IDLE;

	if (packable_callback(model, bundle))
		return RANK_CALLBACK;
	for (size_t i = 0; i < bundle->exchange_count; i++)
		if (!bundle->exchanges[i]->is_lost)
			rank = later(rank, stake_counts(model, bundle->exchanges[i]) ? RANK_SELECTED
										     : RANK_OPEN);
	for (size_t i = 0; i < bundle->conn_count && !rank_has_requests(rank); i++)
		rank = later(rank, rank_of_idle(bundle->conns[i]));
	return rank;
}
