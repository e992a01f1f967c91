#include "timeline/calls/waiting.h"

#include "timeline/calls/infer.h"
#include "timeline/model/process.h"

/* A client that polls with a time-out is awake for no longer between two sleeps for one answer. */
#define BETWEEN_SLEEPS_NS (50 * MS_NS)
/* Requests that are read this close together may reach a pool in either order. */
#define SAME_TIME_NS (100 * MS_NS)

static struct call_wait wait_for(struct open_call *open, const struct waiter *waiter,
				 enum evidence evidence)
{
	const struct handling *handling = waiter->handling;

	open->waiter.path_hash = handling->path_hash;
	open->waiter.owner = handling->owner;
	return (struct call_wait){
		.blame = blame_of(&open->call, handling->from_mono_ns, handling->to_mono_ns),
		.evidence = evidence};
}

/* The latest call that the request's own thread has begun for it, if that has had no answer. */
static struct open_call *find_own(struct call_log *log, const struct waiter *waiter)
{
	for (struct open_call *open = NULL;
	     (open = runs_earlier_open(log, waiter->handling, open));)
		if (open->call.tgid == waiter->handling->tgid &&
		    open->thread == waiter->app->thread)
			return open;
	return NULL;
}

static bool is_owed_answer(struct call_log *log, const struct open_call *open)
{
	return !open->call.is_doubtful && runs_awaits_answer(log, open);
}

/* The scheduler shows the socket even where no call is open, as between two rows of an answer. */
static struct call_wait wait_in_sleep(struct call_log *log, const struct waiter *waiter)
{
	const struct waits *waits = waiter->app->waits;
	const struct wait_event *sleep = &waits->last;
	const struct peer *peer = peers_find(&log->peers, &sleep->server, sleep->path);
	struct open_call *own = find_own(log, waiter);
	uint64_t now_mono_ns = waiter->handling->to_mono_ns;
	uint64_t awake_ns = now_mono_ns - earlier(waits->last_woke_mono_ns, now_mono_ns);
	const struct peer *called = own ? peers_get(&log->peers, own->call.peer) : NULL;

	/* One address can be several peers, in different network namespaces. */
	bool is_for_own = called && peer == peers_find(&log->peers, &called->address, called->path);

	if (is_for_own && own->call.from_mono_ns <= sleep->head.mono_ns &&
	    awake_ns < BETWEEN_SLEEPS_NS)
		return wait_for(own, waiter, EVIDENCE_CERTAIN);
	/* After a read, as of TLS session tickets, a poll of several descriptors is not seen. */
	if (is_for_own && awake_ns && is_owed_answer(log, own))
		return wait_for(own, waiter, EVIDENCE_INFERRED);
	if (!peer || awake_ns)
		return (struct call_wait){0};

	struct logged_call call = {
		.from_mono_ns = sleep->head.mono_ns, .peer = peer->id, .kind = KIND_ASK};

	return (struct call_wait){.blame = blame_of(&call, 0, now_mono_ns),
				  .evidence = EVIDENCE_CERTAIN};
}

/* What an earlier look has inferred still holds, though the log may have lost the evidence. */
static struct open_call *find_remembered(struct call_log *log, const struct handling *handling)
{
	for (struct open_call *open = NULL; (open = runs_earlier_open(log, handling, open));)
		if (open->call.tgid == handling->tgid && open->waiter.owner == handling->owner &&
		    (open->call.shares || open->call.owner == handling->owner))
			return open;
	return NULL;
}

/* A pool that gives a later request a connection at once is not keeping this one waiting. */
static bool overtakes(const struct logged_call *call, const struct handling *handling,
		      uint32_t peer)
{
	return call->tgid == handling->tgid && call->peer == peer && call->is_prompted &&
	       !call->parent && call->from_mono_ns > handling->ready_mono_ns + SAME_TIME_NS;
}

static bool was_overtaken(struct call_log *log, const struct handling *handling, uint32_t peer)
{
	const struct logged_call *call;

	for (const struct open_call *open = NULL; (open = runs_earlier_open(log, handling, open));)
		if (overtakes(&open->call, handling, peer))
			return true;
	for (uint32_t number = log->latest;
	     (call = log_call(log, number)) && call->to_mono_ns >= handling->from_mono_ns; number--)
		if (overtakes(call, handling, peer))
			return true;
	return false;
}

/* The peer for which requests for this one's path wait, in its process; 0 unless there is one. */
static uint32_t find_peer_of_alike(const struct call_log *log, const struct handling *handling)
{
	const struct open_call *open;
	uint32_t peer = 0;

	DL_FOREACH(log->open, open) {
		/* What looks have found must not reach a record. */
		bool is_alike =
			open->claimed_path_hash == handling->path_hash ||
			(handling->is_open && open->waiter.path_hash == handling->path_hash);

		if (open->call.tgid != handling->tgid || !is_alike)
			continue;
		if (peer && peer != open->call.peer)
			return 0;
		peer = open->call.peer;
	}
	return peer;
}

struct blame waiting_behind_others(struct call_log *log, const struct handling *handling)
{
	uint32_t peer = handling->path_hash ? find_peer_of_alike(log, handling) : 0;
	struct logged_call call = {
		.from_mono_ns = handling->ready_mono_ns, .peer = peer, .kind = KIND_ASK};

	if (!peer || was_overtaken(log, handling, peer))
		return (struct blame){0};
	return blame_of(&call, 0, handling->to_mono_ns);
}

static struct call_wait wait_by_timing(struct call_log *log, const struct waiter *waiter)
{
	const struct handling *handling = waiter->handling;
	struct open_call *open = find_remembered(log, handling);
	struct open_inference found = {.is_in_doubt = true};

	if (open)
		return wait_for(open, waiter, EVIDENCE_INFERRED);
	if (waiter->may_infer)
		found = infer_open_call(log, handling);
	open = found.call;
	if (open && !open->waiter.owner)
		open->waiter.path_hash = handling->path_hash;

	struct call_wait wait = {0};

	if (open && found.is_own)
		wait = wait_for(open, waiter, EVIDENCE_INFERRED);
	else if ((wait.blame = waiting_behind_others(log, handling)).peer)
		wait = (struct call_wait){wait.blame, EVIDENCE_INFERRED, .is_behind_others = true};
	wait.is_in_doubt = found.is_in_doubt;
	wait.searched = found.searched;
	return wait;
}

struct call_wait waiting_find(struct call_log *log, const struct waiter *waiter)
{
	const struct app_request *app = waiter->app;
	const struct wait_event *sleep = app->waits ? &app->waits->last : NULL;
	struct open_call *own = NULL;

	if (waiter->has_thread && sleep && sleep->wait == WAIT_ON_SOCKET && !sleep->is_in_loop) {
		struct call_wait wait = wait_in_sleep(log, waiter);

		if (wait.blame.peer)
			return wait;
	}
	if (waiter->handling->from_mono_ns < log->gap_mono_ns)
		return (struct call_wait){.is_in_doubt = true};
	/* A goroutine's sleep is not seen. */
	if (waiter->has_thread && app->exchange.process->is_go)
		own = find_own(log, waiter);
	return own && is_owed_answer(log, own) ? wait_for(own, waiter, EVIDENCE_INFERRED)
					       : wait_by_timing(log, waiter);
}
