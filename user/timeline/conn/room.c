#include "timeline/conn/room.h"

#include "base/array.h"
#include "timeline/conn/horizon.h"
#include "timeline/conn/messages.h"
#include "timeline/conn/quiet.h"
#include "timeline/conn/sockets.h"
#include "timeline/emit/counts.h"
#include "timeline/join/dials.h"
#include "timeline/join/ending.h"
#include "timeline/join/stake.h"
#include "timeline/join/unread.h"
#include "timeline/model/chain.h"
#include "timeline/model/lifetime.h"
#include "timeline/model/stubs.h"

/* A busy sender's connection has its next event sooner than this, and is packed last. */
#define LULL_NS (20 * MS_NS)
/* These outlast even callbacks, since each lets later callbacks on its connection be traced. */
#define STUBS_KEPT 4096

void room_forget(struct follower *follower, struct conn *conn)
{
	if (conn->is_retired)
		return;
	stubs_add(follower->model, conn, horizon_carries_no_requests(conn));
	sockets_retire(follower, conn);
}

static void let_go(struct follower *follower, struct exchange *exchange)
{
	ending_lost(follower->joiner, exchange);
	messages_let_go(follower->joiner, exchange);
	lifetime_list_conn(follower->model, exchange->conn, LIST_STIRRED);
}

/* Ends the request that this exchange is a part of, at every hop. */
static void give_way(struct follower *follower, struct exchange *exchange)
{
	struct exchange *origin = chain_origin(exchange);

	if (!stake_counts(follower->model, origin))
		ending_conclude(follower->joiner, origin);
	for (struct exchange *at = origin; at; at = chain_next(at))
		let_go(follower, at);
	let_go(follower, exchange);
}

/* Each step returns false if it has nothing to take. */

static bool pack_stirred(struct follower *follower, int unused)
{
	struct conn *conn = follower->model->lists[LIST_STIRRED];

	(void)unused;
	if (conn && conn->is_stirred)
		quiet_examine(follower, conn, NEED_ROOM);
	else if (conn)
		lifetime_list_conn(follower->model, conn, LIST_ACTIVE);
	return conn;
}

static bool pack_active(struct follower *follower, int lull_ns)
{
	struct conn *conn = follower->model->lists[LIST_ACTIVE];

	if (!conn || conn->listed_mono_ns + lull_ns > follower->model->now_mono_ns)
		return false;
	quiet_examine(follower, conn, NEED_ROOM);
	return true;
}

/* A bundle with open requests loses only those. Its connections are then packed again. */
static bool take_parcel(struct follower *follower, int rank)
{
	struct parcel *parcel = shelf_first(&follower->model->shelf, rank);
	struct bundle bundle;

	if (!parcel)
		return false;
	quiet_unpack(follower, parcel, &bundle);
	for (size_t i = 0; i < bundle.exchange_count; i++)
		give_way(follower, bundle.exchanges[i]);
	for (size_t i = 0; i < bundle.conn_count && !rank_has_requests(rank); i++)
		room_forget(follower, bundle.conns[i]);
	return true;
}

static bool take_tables(struct follower *follower, int unused)
{
	struct parcel *parcel = shelf_first(&follower->model->shelf, RANK_TABLES);
	struct bundle bundle;

	(void)unused;
	if (!parcel)
		return false;
	quiet_unpack(follower, parcel, &bundle);
	for (size_t i = 0; i < bundle.conn_count; i++)
		if (bundle.conns[i]->stream.parser)
			protocol_drop_tables(bundle.conns[i]->stream.parser);
	quiet_pack(follower, &bundle);
	return true;
}

static bool take_spare(struct follower *follower, int unused)
{
	struct model *model = follower->model;
	struct conn *conn = model->lists[LIST_SPARE];
	struct exchange *exchange;
	bool has_taken = false;

	(void)unused;
	if (!conn)
		return false;
	DL_FOREACH2(conn->exchanges, exchange, conn_next) {
		if (stake_counts(model, exchange) || (exchange->is_lost && !exchange->is_in_parser))
			continue;
		give_way(follower, exchange);
		has_taken = true;
	}
	if (has_taken)
		return true;
	if (!quiet_is_needed(model, conn))
		room_forget(follower, conn);
	lifetime_list_conn(model, conn, LIST_NEEDED);
	return true;
}

static bool take_stub(struct follower *follower, int kept)
{
	if (follower->model->stubs.count <= (size_t)kept)
		return false;
	stubs_drop_any(follower->model);
	return true;
}

static bool pack_needed(struct follower *follower, int unused)
{
	struct conn *conn = follower->model->lists[LIST_NEEDED];

	(void)unused;
	if (conn)
		quiet_examine(follower, conn, NEED_LAST_ROOM);
	return conn;
}

static bool take_oldest_callback(struct follower *follower, int unused)
{
	const struct parcel *parcel = shelf_first(&follower->model->shelf, RANK_CALLBACK);
	struct conn *conn = follower->model->lists[LIST_PINNED];
	struct exchange *exchange;
	struct bundle bundle;

	(void)unused;
	if (parcel && (!conn || parcel_docket(parcel)->since_mono_ns < conn->used_mono_ns))
		return take_parcel(follower, RANK_CALLBACK);
	if (!conn)
		return false;
	if (bundle_gather(follower->model, conn, &bundle) &&
	    packable(follower, &bundle, NEED_ANY_ROOM)) {
		quiet_pack(follower, &bundle);
		return true;
	}
	if (conn->exchanges && !conn->exchanges->is_lost) {
		give_way(follower, conn->exchanges);
		return true;
	}
	DL_FOREACH2(conn->exchanges, exchange, conn_next)
		give_way(follower, exchange);
	if (!conn->is_retired && unread_since(follower->model, conn))
		counts_lost(follower->emitter, 1);
	dials_remove(follower->joiner, conn);
	room_forget(follower, conn);
	lifetime_list_conn(follower->model, conn, LIST_PINNED);
	return true;
}

static const struct {
	bool (*take)(struct follower *follower, int argument);
	int argument;
} steps[] = {
	{pack_stirred, 0},
	{pack_active, LULL_NS},
	{take_parcel, RANK_IDLE},
	{take_parcel, RANK_OPEN},
	{pack_active, 0},
	{take_spare, 0},
	{pack_needed, 0},
	{take_tables, 0},
	{take_parcel, RANK_STATEFUL},
	{take_parcel, RANK_SENDERS},
	{take_parcel, RANK_SELECTED},
	{take_stub, STUBS_KEPT},
	{take_oldest_callback, 0},
	{take_stub, 0},
};

void room_make(struct follower *follower)
{
	struct model *model = follower->model;
	size_t step = 0;

	while (model->bytes > follower->bytes_max && step < ARRAY_SIZE(steps)) {
		step = steps[step].take(follower, steps[step].argument) ? 0 : step + 1;
		lifetime_collect(model);
	}
}

void room_clear_shelf(struct follower *follower)
{
	struct parcel *parcel;
	struct bundle bundle;

	for (int rank = 0; rank < RANK_COUNT; rank++) {
		while ((parcel = shelf_first(&follower->model->shelf, rank))) {
			lifetime_collect(follower->model);
			quiet_unpack(follower, parcel, &bundle);
			for (size_t i = 0; i < bundle.exchange_count; i++)
				ending_lost(follower->joiner, bundle.exchanges[i]);
			for (size_t i = 0; i < bundle.conn_count; i++)
				if (!bundle.conns[i]->is_retired)
					sockets_retire(follower, bundle.conns[i]);
		}
	}
}
