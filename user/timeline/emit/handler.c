#include "timeline/emit/handler.h"

#include "timeline/emit/downstream.h"

/* The scheduler's totals may be out by this much before the split is given up as wrong. */
#define SPLIT_ERROR_US 2000
/* A wait on sockets that is shorter than this, or than a tenth of the handler, decides nothing. */
#define TRIFLE_US 10000

struct split {
	const struct stamp *from; /* the thread's totals at each end */
	struct stamp to;
	const struct wait_event *downstream; /* its longest wait on another socket, or NULL */
};

/* A segment that was cut has totals only if the thread was asleep then. Adds the sleep so far. */
static bool end_in_sleep(struct split *split, const struct waits *waits, uint64_t end_mono_ns)
{
	if (!waits || waits->latest.head.mono_ns > end_mono_ns || waits->woke_mono_ns < end_mono_ns)
		return false;
	const struct wait_event *sleep = &waits->latest;
	uint32_t slept_us = (end_mono_ns - sleep->head.mono_ns) / 1000;
	uint32_t waited_us = sleep->times.downstream_us - split->from->times.downstream_us;

	split->to = (struct stamp){end_mono_ns, sleep->thread, sleep->times};
	if (sleep->wait != WAIT_ON_SOCKET) {
		split->to.times.blocked_us += slept_us;
		return true;
	}
	split->to.times.downstream_us += slept_us;
	if (!split->downstream || slept_us > waited_us)
		split->downstream = sleep;
	return true;
}

/* The scheduler's totals cover the thread's time off the CPU. The rest was on it. */
static bool divide(const struct draft *draft, const struct split *split,
		   const struct handler_segment *segment, int64_t parts_us[HANDLER_PART_COUNT])
{
	const struct thread_times *from = &split->from->times, *to = &split->to.times;
	uint64_t from_mono_ns = segment->from_mono_ns;
	int64_t *most = &parts_us[HANDLER_RUNQUEUE];

	parts_us[HANDLER_RUNQUEUE] = (uint32_t)(to->runqueue_us - from->runqueue_us);
	parts_us[HANDLER_DOWNSTREAM] = (uint32_t)(to->downstream_us - from->downstream_us);
	parts_us[HANDLER_BLOCKED] = (uint32_t)(to->blocked_us - from->blocked_us);

	/* Until the segment began, the thread was waiting for the rest of the upload. */
	parts_us[HANDLER_BLOCKED] -=
		draft_between_us(draft, earlier(split->from->mono_ns, from_mono_ns), from_mono_ns);
	parts_us[HANDLER_BLOCKED] -= segment->download_us;
	if (parts_us[HANDLER_BLOCKED] < -SPLIT_ERROR_US)
		return false;
	if (parts_us[HANDLER_BLOCKED] < 0)
		parts_us[HANDLER_BLOCKED] = 0;

	parts_us[HANDLER_CPU] = draft->callback->segment_us[SEGMENT_HANDLER];
	for (int part = HANDLER_RUNQUEUE; part < HANDLER_PART_COUNT; part++) {
		parts_us[HANDLER_CPU] -= parts_us[part];
		if (parts_us[part] > *most)
			most = &parts_us[part];
	}
	if (parts_us[HANDLER_CPU] < -SPLIT_ERROR_US || *most + parts_us[HANDLER_CPU] < 0)
		return false;
	if (parts_us[HANDLER_CPU] < 0) {
		*most += parts_us[HANDLER_CPU];
		parts_us[HANDLER_CPU] = 0;
	}
	return true;
}

/* Fills `handler_us`, and gives the thread's longest wait on a socket. */
static bool split_by_thread(const struct draft *draft, const struct app_request *app,
			    const struct handler_segment *segment,
			    const struct wait_event **longest)
{
	const struct exchange *exchange = &app->exchange;
	const struct waits *waits = app->waits;
	int64_t parts_us[HANDLER_PART_COUNT];
	struct split split = {
		.from = app->entry.mono_ns ? &app->entry : &exchange->request.began,
		.to = exchange->answer.latest,
		.downstream = waits && waits->longest.head.mono_ns ? &waits->longest : NULL,
	};
	bool has_end = segment->is_cut ? end_in_sleep(&split, waits, segment->to_mono_ns)
				       : exchange->result == HOP_ANSWERED;

	if (!has_end || (app->is_shared && !segment->has_loop_alone) || exchange->process->is_go ||
	    split.from->thread != split.to.thread || app->thread != split.to.thread ||
	    !divide(draft, &split, segment, parts_us))
		return false;
	memcpy(draft->callback->handler_us, parts_us, sizeof(parts_us));
	*longest = split.downstream;
	return true;
}

/* Moves sleep between `downstream` and `blocked`, so that the first has this much if it can. */
static void set_downstream(int64_t parts_us[HANDLER_PART_COUNT], int64_t us)
{
	int64_t slept_us = parts_us[HANDLER_DOWNSTREAM] + parts_us[HANDLER_BLOCKED];

	parts_us[HANDLER_DOWNSTREAM] = us < slept_us ? us : slept_us;
	parts_us[HANDLER_BLOCKED] = slept_us - parts_us[HANDLER_DOWNSTREAM];
}

static void give_up(int64_t parts_us[HANDLER_PART_COUNT])
{
	for (int part = 0; part < HANDLER_PART_COUNT; part++)
		parts_us[part] = NUMBER_NULL;
}

/*
 * An event loop sleeps for all its sockets at once, so what the scheduler counts as a wait on one
 * may be a subscription or a background job's call. Only the calls can tell.
 */
static void correct_loop(int64_t parts_us[HANDLER_PART_COUNT], const struct calls_account *account,
			 int64_t handler_us)
{
	int64_t known_us = (int64_t)(later(account->all_own_ns, account->inferred.all_ns) / 1000);
	int64_t unknown_us = parts_us[HANDLER_DOWNSTREAM] - known_us;

	if (unknown_us < TRIFLE_US || unknown_us < handler_us / 10)
		return;
	if (account->has_others_calls || account->inferred.most.peer) {
		set_downstream(parts_us, known_us);
		return;
	}
	give_up(parts_us);
}

/* The scheduler also sees a wait that ended no call: one that timed out, or is still going on. */
static void add_unended(struct calls *calls, const struct app_request *app,
			const struct wait_event *longest, uint64_t slept_ns, uint64_t to_mono_ns,
			struct calls_account *account)
{
	uint64_t unended_ns = slept_ns - earlier(account->all_own_ns, slept_ns);

	if (unended_ns <= account->all_own_ns / 10 ||
	    (account->own.peer && unended_ns < SPLIT_ERROR_US * 1000ULL))
		return;
	struct blame blame = calls_unended(calls, app, longest, unended_ns, to_mono_ns);

	if (blame.waited_ns > account->own.waited_ns)
		account->own = blame;
}

/* A loop that sleeps while a pool's thread runs the handler says nothing of what that one did. */
static bool ran_elsewhere(const struct draft *draft, const struct app_request *app,
			  const struct handler_segment *segment)
{
	uint64_t back_mono_ns = app->waits ? app->waits->handed_back_mono_ns : 0;
	int64_t half_us = draft->callback->segment_us[SEGMENT_HANDLER] / 2;

	return back_mono_ns > segment->from_mono_ns + (uint64_t)half_us * 1000 &&
	       draft->callback->handler_us[HANDLER_BLOCKED] > half_us;
}

static void reconcile_split(const struct draft *draft, struct calls *calls,
			    const struct app_request *app, const struct handler_segment *segment,
			    const struct wait_event *longest, struct calls_account *account)
{
	int64_t *parts_us = draft->callback->handler_us;
	int64_t handler_us = draft->callback->segment_us[SEGMENT_HANDLER];

	if (account->has_others_calls || (longest && longest->is_in_loop))
		correct_loop(parts_us, account, handler_us);
	else if (longest)
		add_unended(calls, app, longest, parts_us[HANDLER_DOWNSTREAM] * 1000,
			    segment->to_mono_ns, account);
	/* `blocked` says that the wait was not for a peer. */
	if (account->inferred.is_in_doubt &&
	    account->own.waited_ns / 1000 < (uint64_t)handler_us / 3 &&
	    parts_us[HANDLER_BLOCKED] > handler_us / 2)
		give_up(parts_us);
}

static void name_peer(const struct draft *draft, struct calls *calls,
		      const struct calls_account *account)
{
	int64_t *parts_us = draft->callback->handler_us;
	int64_t most_us = draft->callback->segment_us[SEGMENT_HANDLER];
	/* Inference also finds the thread's own calls, and may add a wait for a connection. */
	bool is_inferred = account->inferred.most.waited_ns > account->own.waited_ns / 4 * 5;
	struct blame blame = is_inferred ? account->inferred.most : account->own;
	int64_t all_us =
		(int64_t)((is_inferred ? account->inferred.all_ns : account->all_own_ns) / 1000);

	if (parts_us[HANDLER_DOWNSTREAM] != NUMBER_NULL) {
		/* A thread that computed while a call was open was not waiting for it. */
		if (is_inferred && (int64_t)(blame.waited_ns / 2000) >
					   parts_us[HANDLER_DOWNSTREAM] + parts_us[HANDLER_BLOCKED])
			return;
		if (all_us > parts_us[HANDLER_DOWNSTREAM])
			set_downstream(parts_us, all_us);
		most_us = parts_us[HANDLER_DOWNSTREAM];
	}
	blame.waited_ns = earlier(blame.waited_ns, most_us > 0 ? most_us * 1000 : 0);
	downstream_fill(draft, calls, &blame, is_inferred ? EVIDENCE_INFERRED : EVIDENCE_CERTAIN);
}

void handler_fill(const struct draft *draft, struct calls *calls, const struct app_request *app,
		  const struct handler_segment *segment, struct calls_account account)
{
	uint64_t answering_thread = app->exchange.answer.latest.thread;
	const struct wait_event *longest = NULL;

	if (app->is_shared || account.has_others_calls ||
	    (answering_thread && answering_thread != app->thread)) {
		account.own = (struct blame){0};
		account.all_own_ns = 0;
	}
	if (split_by_thread(draft, app, segment, &longest))
		reconcile_split(draft, calls, app, segment, longest, &account);
	name_peer(draft, calls, &account);
	if (ran_elsewhere(draft, app, segment))
		give_up(draft->callback->handler_us);
}
