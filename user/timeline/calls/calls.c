#include "timeline/calls/calls.h"

#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "timeline/model/weight.h"

#define OWN_PEERS_MAX 4
/* A handler that was cut short sooner may not have got as far as the pool. */
#define BEHIND_MIN_NS SECOND_NS

/* lifetime.c frees it with the request. */
struct request_calls {
	struct blame own[OWN_PEERS_MAX];
	uint64_t all_own_ns;
	uint64_t own_mono_ns; /* the end of its thread's latest wait */
	bool has_others_calls, is_inferred;
	struct inference inferred;
};

struct calls {
	struct call_log log;
	uint64_t shed; /* the kernel side's count of the events that it left out */
};

struct calls *calls_new(void)
{
	return memory_checked(calloc(1, sizeof(struct calls)));
}

void calls_free(struct calls *calls)
{
	log_break(&calls->log, 0);
	free(calls);
}

size_t calls_weight(const struct calls *calls)
{
	return sizeof(*calls) + calls->log.open_count * weight_of_block(sizeof(struct open_call));
}

void calls_break(struct calls *calls, uint64_t mono_ns)
{
	log_break(&calls->log, mono_ns);
}

static struct request_calls *calls_of(struct app_request *app)
{
	if (!app->calls) {
		app->calls = memory_checked(malloc(sizeof(*app->calls)));
		explicit_bzero(app->calls, sizeof(*app->calls));
	}
	return app->calls;
}

static uint32_t owner_of(const struct app_request *app)
{
	return (uint32_t)app->exchange.request.began.mono_ns | 1;
}

static uint32_t path_of(const struct app_request *app)
{
	return app->exchange.request.path ? (uint32_t)app->path_hash | 1U << 31 : 0;
}

/* Past the limit, the peer with the least wait makes room. */
static struct blame *blame_for(struct request_calls *kept, uint32_t peer)
{
	struct blame *least = kept->own;

	for (struct blame *blame = kept->own; blame < kept->own + OWN_PEERS_MAX; blame++) {
		if (blame->peer == peer || !blame->peer)
			return blame;
		if (blame->waited_ns < least->waited_ns)
			least = blame;
	}
	*least = (struct blame){0};
	return least;
}

/* A thread waits for one thing at a time, so calls that it made in parallel count once. */
static void add_own(struct app_request *app, struct logged_call *call, bool has_waited)
{
	struct request_calls *kept = calls_of(app);
	uint64_t from_mono_ns = later(kept->own_mono_ns, app->exchange.request.began.mono_ns);
	struct blame part = blame_of(call, has_waited ? from_mono_ns : NEVER - 1, NEVER - 1);

	blame_add(blame_for(kept, call->peer), &part);
	kept->all_own_ns += part.waited_ns;
	kept->own_mono_ns = later(kept->own_mono_ns, call->to_mono_ns);
	if (has_waited) {
		call->owner = owner_of(app);
		call->shares = 0;
	}
}

static void take_own(struct app_request *app, const struct call_event *event,
		     const struct log_step *step)
{
	struct logged_call *call = step->call;
	bool is_go = app->exchange.process->is_go;

	if (event->news == CALL_HEARS && call->from_mono_ns < app->exchange.request.began.mono_ns) {
		/* A few event loops use poll. Only a loop reads what it asked for before a request.
		 */
		if (event->sleep == CALL_SLEEP_IN_LOOP ||
		    (step->has_blocked && call->kind == KIND_ASK))
			calls_of(app)->has_others_calls = true;
		if (!step->has_blocked || call->kind == KIND_ASK || event->is_end)
			return;
	}
	if (call->kind == KIND_ASK && !step->is_by_asker)
		return;
	if (step->has_blocked || (is_go && event->news == CALL_HEARS))
		add_own(app, call, true);
	else if (event->news == CALL_HEARS && event->sleep == CALL_SLEEP_NONE)
		add_own(app, call, false);
}

/* A connect ends in an interrupt, so only the thread's next step shows that it slept for it. */
static void take_own_connect(struct calls *calls, struct app_request *app,
			     const struct call_event *event)
{
	const struct call_socket *socket = &calls->log.sockets[event->socket % LOG_SOCKETS];
	struct logged_call *call = log_call(&calls->log, socket->latest);

	if (call && call->socket == event->socket && call->kind == KIND_CONNECT && !call->owner &&
	    call->from_mono_ns >= app->exchange.request.began.mono_ns)
		add_own(app, call, true);
}

void calls_take(struct calls *calls, const struct call_event *event, size_t size,
		struct app_request *app)
{
	const struct long_call_event *whole =
		size >= sizeof(*whole) ? (const struct long_call_event *)event : NULL;

	if (event->head.conn > calls->shed) {
		calls->shed = event->head.conn;
		calls_break(calls, event->head.mono_ns);
	}
	if (!event->socket || (event->peer.is_unix ? !whole : !event->peer.port))
		return;
	struct peer *peer =
		peers_see(&calls->log.peers, event, event->peer.is_unix ? whole->path : NULL);

	if (event->news == CALL_MEETS_PROCESS && whole)
		utf8_copy(peer->name, sizeof(peer->name), whole->name,
			  strnlen(whole->name, sizeof(whole->name)));
	if (event->news >= CALL_MEETS_PROCESS) {
		peer->is_edge = event->news == CALL_MEETS_EDGE;
		return;
	}
	if (app && event->sleep == CALL_SLEEP_ON_SOCKET)
		take_own_connect(calls, app, event);
	struct log_step step = log_take(&calls->log, event, peer);

	if (app && step.call)
		take_own(app, event, &step);
}

void calls_begin(struct calls *calls, const struct app_request *app)
{
	requests_begin(&calls->log.requests, app->exchange.process->tgid,
		       app->exchange.request.began.mono_ns, path_of(app));
}

void calls_withdraw(struct calls *calls, const struct app_request *app)
{
	requests_end(&calls->log.requests, app->exchange.process->tgid,
		     app->exchange.request.began.mono_ns);
}

/* By the totals of the thread that read and answered the request, if it served no other. */
static uint64_t awake_ns(const struct app_request *app)
{
	const struct stamp *from = &app->exchange.request.began, *to = &app->exchange.answer.latest;
	uint64_t slept_us = (uint32_t)(to->times.downstream_us - from->times.downstream_us) +
			    (uint64_t)(uint32_t)(to->times.blocked_us - from->times.blocked_us);

	if (app->is_shared || app->exchange.process->is_go || !from->thread ||
	    from->thread != to->thread)
		return 0;
	return to->mono_ns - earlier(from->mono_ns + 1000 * slept_us, to->mono_ns);
}

static struct handling handling_of(const struct app_request *app, uint64_t to_mono_ns, bool is_cut)
{
	const struct exchange *exchange = &app->exchange;
	uint64_t from_mono_ns = exchange->request.began.mono_ns;
	uint64_t ready_mono_ns = later(from_mono_ns, exchange->request.last_byte_mono_ns);
	uint64_t answer_mono_ns = exchange->answer.began_mono_ns;

	/* The handler's work ends as its answer begins, unless that is sent as it is made. */
	if (answer_mono_ns > from_mono_ns && answer_mono_ns <= to_mono_ns &&
	    answer_mono_ns - from_mono_ns >= to_mono_ns - answer_mono_ns) {
		to_mono_ns = answer_mono_ns;
		is_cut = false;
	}
	return (struct handling){
		.tgid = exchange->process->tgid,
		.owner = owner_of(app),
		.path_hash = path_of(app),
		.from_mono_ns = from_mono_ns,
		.ready_mono_ns = earlier(later(ready_mono_ns, app->entry.mono_ns), to_mono_ns),
		.to_mono_ns = to_mono_ns,
		.awake_ns = awake_ns(app),
		.is_cut = is_cut,
		.has_failed = exchange->answer.status >= 500,
	};
}

static struct inference infer(struct calls *calls, const struct app_request *app,
			      uint64_t to_mono_ns, bool is_cut)
{
	const struct handling handling = handling_of(app, to_mono_ns, is_cut);

	requests_end(&calls->log.requests, handling.tgid, handling.from_mono_ns);
	if (!handling.from_mono_ns)
		return (struct inference){0};

	struct inference found = infer_waits(&calls->log, &handling);
	const struct wait_event *sleep = app->waits ? &app->waits->latest : NULL;

	if (found.most.peer || !handling.is_cut || handling.from_mono_ns < calls->log.gap_mono_ns ||
	    handling.to_mono_ns < handling.ready_mono_ns + BEHIND_MIN_NS ||
	    (sleep && sleep->wait == WAIT_ON_SOCKET && !sleep->is_in_loop))
		return found;
	found.most = waiting_behind_others(&calls->log, &handling);
	found.all_ns = found.most.waited_ns;
	return found;
}

void calls_end(struct calls *calls, struct app_request *app)
{
	const struct exchange *exchange = &app->exchange;
	bool is_answered = exchange->result == HOP_ANSWERED;

	if (exchange->is_lost || (app->calls && app->calls->is_inferred))
		return;
	struct inference inferred = infer(calls, app, exchange->ended_mono_ns, !is_answered);

	if (inferred.most.peer || inferred.is_in_doubt) {
		calls_of(app)->inferred = inferred;
		app->calls->is_inferred = true;
	}
}

struct calls_account calls_account_own(const struct calls *calls, const struct app_request *app,
				       uint64_t to_mono_ns)
{
	const struct request_calls *kept = app->calls;
	struct calls_account account = {0};

	if (!kept || app->exchange.request.began.mono_ns < calls->log.gap_mono_ns)
		return account;
	account.has_others_calls = kept->has_others_calls;
	account.all_own_ns = kept->all_own_ns;
	for (size_t i = 0; i < OWN_PEERS_MAX; i++) {
		struct blame blame = kept->own[i];

		blame_cut(&blame, to_mono_ns);
		account.all_own_ns -= kept->own[i].waited_ns - blame.waited_ns;
		if (blame.waited_ns > account.own.waited_ns)
			account.own = blame;
	}
	return account;
}

struct calls_account calls_account(struct calls *calls, const struct app_request *app,
				   uint64_t to_mono_ns, bool is_cut)
{
	const struct request_calls *kept = app->calls;
	struct calls_account account = calls_account_own(calls, app, to_mono_ns);

	if (app->exchange.result != HOP_ANSWERED) {
		account.inferred = infer(calls, app, to_mono_ns, is_cut);
	} else if (kept) {
		account.inferred = kept->inferred;
		blame_cut(&account.inferred.most, to_mono_ns);
		account.inferred.all_ns -=
			kept->inferred.most.waited_ns - account.inferred.most.waited_ns;
	}
	return account;
}

struct call_wait calls_awaited(struct calls *calls, const struct app_request *app,
			       uint64_t now_mono_ns, bool may_infer)
{
	struct handling handling = handling_of(app, now_mono_ns, true);
	bool has_thread = !app->is_shared && !(app->calls && app->calls->has_others_calls);

	handling.is_open = true;
	return waiting_find(&calls->log, &(struct waiter){app, &handling, has_thread, may_infer});
}

/* Whether the thread's open call to the peer is a connect. */
static bool was_connecting(struct call_log *log, uint32_t tgid, uint32_t peer, uint64_t thread)
{
	const struct open_call *open;

	DL_FOREACH(log->open, open)
		if (open->call.tgid == tgid && open->call.peer == peer && open->thread == thread)
			return open->call.kind == KIND_CONNECT;
	return false;
}

struct blame calls_unended(struct calls *calls, const struct app_request *app,
			   const struct wait_event *wait, uint64_t waited_ns, uint64_t to_mono_ns)
{
	const struct peer *peer = peers_find(&calls->log.peers, &wait->server, wait->path);

	if (!peer || app->exchange.request.began.mono_ns < calls->log.gap_mono_ns)
		return (struct blame){0};
	struct blame blame = {peer->id, 1, waited_ns, waited_ns, CALL_RESULT_UNANSWERED, 0};

	if (was_connecting(&calls->log, wait->tgid, peer->id, wait->thread))
		blame.result = CALL_RESULT_UNCONNECTED;
	for (size_t i = 0; app->calls && i < OWN_PEERS_MAX; i++) {
		struct blame ended = app->calls->own[i];

		blame_cut(&ended, to_mono_ns);
		if (ended.peer == peer->id)
			blame_add(&blame, &ended);
	}
	return blame;
}

const struct peer *calls_peer(struct calls *calls, uint32_t id)
{
	return peers_get(&calls->log.peers, id);
}
