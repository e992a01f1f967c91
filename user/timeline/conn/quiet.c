#include "timeline/conn/quiet.h"

#include "base/array.h"
#include "timeline/conn/horizon.h"
#include "timeline/emit/segments.h"
#include "timeline/join/ending.h"
#include "timeline/join/expiry.h"
#include "timeline/join/identity.h"
#include "timeline/join/lookalikes.h"
#include "timeline/join/match.h"
#include "timeline/join/stake.h"
#include "timeline/join/threads.h"
#include "timeline/model/chain.h"
#include "timeline/model/lifetime.h"

static const uint64_t stays_ns[] = {
	[LIST_ACTIVE] = QUIET_CONN_NS,	 [LIST_STIRRED] = STIRRED_CONN_NS,
	[LIST_SPARE] = RESTING_CONN_NS,	 [LIST_NEEDED] = RESTING_CONN_NS,
	[LIST_PINNED] = RESTING_CONN_NS,
};
ARRAY_COVERS(stays_ns, LIST_COUNT);

void quiet_pack(struct follower *follower, const struct bundle *bundle)
{
	const struct exchange *callback = packable_callback(follower->model, bundle);
	enum rank rank = packable_rank(follower->model, bundle);
	struct docket docket = {0};
	uint64_t idle_ns;

	if (callback)
		docket = (struct docket){callback->conn->id, segments_arrival(callback, &idle_ns),
					 callback->life.since_mono_ns};
	for (size_t i = 0; i < bundle->exchange_count; i++) {
		struct exchange *exchange = bundle->exchanges[i];
		struct proxy_request *request = exchange_at_proxy(exchange);

		if (exchange->edge)
			identity_set_aside(follower->joiner, exchange->edge);
		if (request && request->is_matching)
			match_set_aside(request);
		if (exchange->role == EXCHANGE_AT_APP)
			threads_set_aside(follower->joiner, exchange_at_app(exchange));
	}
	bundle_pack(follower->model, bundle, rank, &docket);
}

void quiet_unpack(struct follower *follower, struct parcel *parcel, struct bundle *bundle)
{
	bundle_unpack(follower->model, parcel, bundle);
	for (size_t i = 0; i < bundle->exchange_count; i++) {
		struct exchange *exchange = bundle->exchanges[i];
		struct proxy_request *request = exchange_at_proxy(exchange);

		if (exchange->edge)
			identity_take_back(follower->joiner, exchange->edge);
		if (request && request->is_matching)
			match_add_request(request);
		if (exchange->role == EXCHANGE_AT_APP)
			threads_take_back(follower->joiner, exchange_at_app(exchange));
	}
}

/* Whether it has an exchange whose stake counts; or with `counts` false, one whose does not. */
static bool has_exchange(const struct model *model, const struct conn *conn, bool counts)
{
	const struct exchange *exchange;

	DL_FOREACH2(conn->exchanges, exchange, conn_next)
		if (stake_counts(model, exchange) == counts)
			return true;
	return false;
}

bool quiet_is_needed(const struct model *model, const struct conn *conn)
{
	const struct conn *peer = chain_peer(model, conn);

	return has_exchange(model, conn, true) || conn->is_dial ||
	       horizon_awaits_request(model, conn) ||
	       (peer && (peer->is_dial || has_exchange(model, peer, true)));
}

void quiet_examine(struct follower *follower, struct conn *conn, enum need need)
{
	struct model *model = follower->model;
	struct exchange *exchange;
	struct bundle bundle;

	DL_FOREACH2(conn->exchanges, exchange, conn_next)
		if (exchange->role == EXCHANGE_AT_PROXY)
			lookalikes_give_up(follower->joiner, exchange_at_proxy(exchange));
	/* The collection may free this connection, so its turn comes again after that. */
	if (model->exchanges_to_review) {
		lifetime_collect(model);
		return;
	}
	lifetime_list_conn(model, conn, LIST_SPARE);
	if (bundle_gather(model, conn, &bundle) && packable(follower, &bundle, need))
		quiet_pack(follower, &bundle);
	else if (need == NEED_LAST_ROOM)
		lifetime_list_conn(model, conn, LIST_PINNED);
	else if (!has_exchange(model, conn, false) && quiet_is_needed(model, conn))
		lifetime_list_conn(model, conn, LIST_NEEDED);
}

void quiet_tick(struct follower *follower)
{
	struct model *model = follower->model;
	struct conn *conn;

	for (int list = 0; list < LIST_COUNT; list++) {
		while ((conn = model->lists[list]) &&
		       conn->listed_mono_ns + stays_ns[list] <= model->now_mono_ns) {
			if (list == LIST_STIRRED && !conn->is_stirred)
				lifetime_list_conn(model, conn, LIST_ACTIVE);
			else
				quiet_examine(follower, conn, NEED_NONE);
		}
	}
}

bool quiet_expire_next(struct follower *follower)
{
	struct model *model = follower->model;
	struct parcel *parcel = shelf_next_due(&model->shelf, model->now_mono_ns / SECOND_NS);
	struct bundle bundle;

	if (!parcel)
		return false;
	quiet_unpack(follower, parcel, &bundle);
	for (size_t i = 0; i < bundle.exchange_count; i++)
		expiry_check(follower->joiner, bundle.exchanges[i]);
	lifetime_collect(model);
	return true;
}

static struct parcel *first_open(const struct shelf *shelf)
{
	for (int rank = RANK_COUNT; rank--;)
		if (rank_has_requests(rank) && shelf->counts[rank])
			return shelf_first(shelf, rank);
	return NULL;
}

void quiet_end_all(struct follower *follower,
		   void (*end)(struct joiner *joiner, struct exchange *exchange))
{
	struct model *model = follower->model;
	struct parcel *parcel;
	struct bundle bundle;

	while ((parcel = first_open(&model->shelf))) {
		quiet_unpack(follower, parcel, &bundle);
		for (size_t i = 0; i < bundle.exchange_count; i++)
			end(follower->joiner, bundle.exchanges[i]);
		for (size_t i = 0; i < bundle.exchange_count; i++)
			ending_lost(follower->joiner, bundle.exchanges[i]);
		lifetime_collect(model);
		while (model->lists[LIST_STIRRED])
			quiet_examine(follower, model->lists[LIST_STIRRED], NEED_ROOM);
	}
}
