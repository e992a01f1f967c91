#include "timeline/conn/waking.h"

#include "bpf/app_events.h"
#include "bpf/calls_event.h"
#include "bpf/turn_event.h"
#include "timeline/conn/quiet.h"
#include "timeline/join/identity.h"
#include "timeline/join/pending.h"
#include "timeline/model/stubs.h"

static bool wake(struct follower *follower, uint64_t key)
{
	struct parcel *parcel = shelf_find(&follower->model->shelf, key);
	struct bundle bundle;

	if (parcel)
		quiet_unpack(follower, parcel, &bundle);
	return parcel;
}

static void wake_conn(struct follower *follower, uint64_t id)
{
	if (id && !model_find_conn(follower->model, id))
		wake(follower, id);
}

static void wake_thread(struct follower *follower, uint64_t tgid, uint64_t thread)
{
	while (follower->model->shelf.other_key_count &&
	       wake(follower, shelf_thread_key(tgid, thread)))
		;
}

static void take_probe(struct follower *follower, const struct probe_event *probe, size_t size)
{
	if (!(probe->head.flags & EVENT_HAS_ID)) {
		wake_thread(follower, probe->tgid, probe->thread);
	} else if (follower->model->shelf.other_key_count &&
		   probe->id_length <= size - sizeof(*probe)) {
		uint64_t key =
			identity_key(follower->joiner, (const char *)(probe + 1), probe->id_length);

		while (wake(follower, shelf_event_key(key)))
			;
	}
}

static bool may_start_request(const struct place_facts *facts, const struct event_head *event)
{
	if (facts->carries_no_requests)
		return false;
	if (event->type == EVENT_PACKET)
		return facts->side == SIDE_EDGE;
	return event->type == EVENT_OWNER ||
	       event->type == (facts->side == SIDE_UPSTREAM ? EVENT_WRITE : EVENT_READ);
}

static void revive(struct follower *follower, struct stub *stub)
{
	struct conn *conn = stubs_revive(follower->model, stub);

	if (conn->side == SIDE_EDGE)
		pending_await(follower->joiner, conn);
	wake_conn(follower, conn->peer_id);
	stub = stubs_find(follower->model, conn->peer_id);
	if (stub && stub->place->facts.side != SIDE_EDGE)
		stubs_revive(follower->model, stub);
}

static void revive_peer(struct follower *follower, uint64_t peer_id)
{
	struct stub *stub = peer_id ? stubs_find(follower->model, peer_id) : NULL;

	wake_conn(follower, peer_id);
	if (stub && !stub->place->facts.carries_no_requests)
		revive(follower, stub);
}

static bool take_conn_event(struct follower *follower, const struct event_head *event)
{
	struct model *model = follower->model;

	wake_conn(follower, event->conn);
	if (!model->stubs.count)
		return true;

	const struct conn *conn = model_find_conn(model, event->conn);
	struct stub *stub = conn && !conn->is_retired ? NULL : stubs_find(model, event->conn);

	/* An upstream connection's inner end may have become a stub while it did not. */
	if (conn && conn->side == SIDE_UPSTREAM && event->type == EVENT_WRITE && !stub)
		revive_peer(follower, conn->peer_id);
	if (!stub)
		return true;
	if (event->type == EVENT_GONE || event->type == EVENT_OPEN)
		stubs_drop(model, stub);
	else if (may_start_request(&stub->place->facts, event))
		revive(follower, stub);
	else
		return false;
	return true;
}

static void take_turn(struct follower *follower, const struct turn_event *turn)
{
	wake_conn(follower, turn->cause.conn);
	wake_conn(follower, turn->opener.conn);
	wake_conn(follower, turn->closer);
}

#define WAKE_THREAD_OF(name, tgid, thread)                                                         \
	(size < sizeof(struct name) ? (void)0                                                      \
				    : wake_thread(follower, ((const struct name *)event)->tgid,    \
						  ((const struct name *)event)->thread))

/* The switch has no default, so that the compiler reports a type of event that it lacks. */
bool waking_take(struct follower *follower, const struct event_head *event, size_t size)
{
	switch ((enum event_type)event->type) {
	case EVENT_OPEN:
		if (size >= sizeof(struct open_event))
			revive_peer(follower, ((const struct open_event *)event)->upstream);
		return take_conn_event(follower, event);
	case EVENT_OWNER:
	case EVENT_ESTABLISHED:
	case EVENT_READ:
	case EVENT_WRITE:
	case EVENT_HANDSHAKE:
	case EVENT_PEER_FIN:
	case EVENT_PEER_RESET:
	case EVENT_SHUTDOWN:
	case EVENT_GONE:
	case EVENT_PACKET:
	case EVENT_WIRE:
	case EVENT_STILL_OPEN:
		return take_conn_event(follower, event);
	case EVENT_PROBE:
		if (size >= sizeof(struct probe_event))
			take_probe(follower, (const struct probe_event *)event, size);
		break;
	case EVENT_WAIT:
		WAKE_THREAD_OF(wait_event, tgid, thread);
		break;
	case EVENT_CALL:
		WAKE_THREAD_OF(call_event, tgid, thread);
		break;
	case EVENT_CHILD:
		WAKE_THREAD_OF(child_event, app_tgid, starter);
		break;
	case EVENT_TURN:
		if (size >= sizeof(struct turn_event))
			take_turn(follower, (const struct turn_event *)event);
		break;
	case EVENT_REFUSAL:
	case EVENT_WORKER:
	case EVENT_APP:
	case EVENT_ROLE:
	case EVENT_TYPE_COUNT:
		break;
	}
	return true;
}
