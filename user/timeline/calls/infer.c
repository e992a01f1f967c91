#include "timeline/calls/infer.h"

#include "timeline/model/limits.h"

#define WAIT_MIN_NS (5 * MS_NS)
#define WAIT_MIN_SHARE 5 /* a peer is named for no less than a fifth of the handler */

#define SOON_NS (10 * MS_NS)	     /* for a fit at one end alone */
#define SOON_IF_OPEN_NS (50 * MS_NS) /* for a call that has no end to fit */
#define RIVAL_MAX_NS (100 * MS_NS)
#define LINK_NS (5 * MS_NS) /* from one peer's answer to a call to another */

#define HISTORY_NS (60 * SECOND_NS)
#define HISTORY_CALLS 64
#define SPENT_SEARCHED 8

/* How often a stray call may be expected to fit as well as one that is accepted. */
#define CHANCE_OF_BOTH_ENDS 0.015
#define CHANCE_OF_ONE_END 0.001
#define CHANCE_WITH_NO_STRAYS 0.005
#define CHANCE_OF_OPEN_CALL 0.03

/* Runs that follow each other, around one that is being judged. */
struct chain {
	const struct run *core;
	uint64_t from_mono_ns, to_mono_ns;
	uint64_t before_ns, after_ns; /* the handler's time on each side that no run explains */
	uint64_t waited_ns;
	bool is_open, goes_on;
};

/* The peer's earlier calls that were about as slow as a run. */
struct history {
	unsigned claimed, strays;
	double seconds;
};

static double seconds(uint64_t ns)
{
	return (double)ns / SECOND_NS;
}

/* How near a step must be to count as the cause, or the effect, of so long a wait. */
static uint64_t near_ns(uint64_t waited_ns)
{
	return later(earlier(SOON_NS, waited_ns / 4), earlier(waited_ns / 12, RIVAL_MAX_NS));
}

static bool is_linked(const struct run *run, uint64_t from_mono_ns, uint64_t to_mono_ns)
{
	return !run->is_chosen && !run->is_unsure && from_mono_ns <= to_mono_ns &&
	       to_mono_ns - from_mono_ns <= later(LINK_NS, near_ns(run->blame.waited_ns));
}

static bool extend(struct runs *runs, struct chain *chain)
{
	for (struct run *run = runs->items; run < runs->items + runs->count; run++) {
		if (!run->is_open && is_linked(run, run->to_mono_ns, chain->from_mono_ns)) {
			chain->before_ns += chain->from_mono_ns - run->to_mono_ns;
			chain->from_mono_ns = run->from_mono_ns;
		} else if (!chain->is_open && !run->goes_on &&
			   is_linked(run, chain->to_mono_ns, run->from_mono_ns)) {
			chain->after_ns += run->from_mono_ns - chain->to_mono_ns;
			chain->to_mono_ns = run->to_mono_ns;
			chain->is_open = run->is_open;
		} else {
			continue;
		}
		chain->waited_ns += run->blame.waited_ns;
		run->is_chosen = true;
		return true;
	}
	return false;
}

static struct chain chain_around(struct runs *runs, struct run *core,
				 const struct handling *handling)
{
	struct chain chain = {.core = core,
			      .from_mono_ns = core->from_mono_ns,
			      .to_mono_ns = core->to_mono_ns,
			      .waited_ns = core->blame.waited_ns,
			      .is_open = core->is_open,
			      .goes_on = core->goes_on};

	for (unsigned i = 0; i < runs->count; i++)
		runs->items[i].is_chosen = false;
	core->is_chosen = true;
	while (extend(runs, &chain))
		;
	chain.before_ns +=
		chain.from_mono_ns - earlier(handling->ready_mono_ns, chain.from_mono_ns);
	chain.after_ns += handling->to_mono_ns - chain.to_mono_ns;
	return chain;
}

static bool is_like(const struct logged_call *call, const struct run *run)
{
	uint64_t waited_ns = call_arrival_mono_ns(call) - call->from_mono_ns;

	/* A run that rests on reads which no write asked for is like any other such read. */
	if (call->kind == KIND_FURTHER)
		return run->further_ns > run->blame.waited_ns / 2;
	return !call->is_shared && waited_ns >= run->blame.waited_ns / 4;
}

/* A call that began with a request, not long ago, may yet be claimed. */
static bool is_stray(const struct logged_call *call, const struct handling *handling)
{
	bool is_recent = call->to_mono_ns >= handling->from_mono_ns;

	return !call->is_excused && !call->is_spent && !(is_recent && call->is_prompted);
}

static struct history history_of(struct call_log *log, const struct peer *peer,
				 const struct runs *runs, const struct run *run,
				 const struct handling *handling)
{
	uint64_t now_mono_ns = handling->to_mono_ns;
	uint64_t since_mono_ns =
		later(peer->first_mono_ns, now_mono_ns - earlier(HISTORY_NS, now_mono_ns));
	struct history history = {0};
	struct logged_call *call;
	unsigned count = 0;

	log->visit++;
	for (const struct run *each = runs->items; each < runs->items + runs->count; each++)
		for (call = each->is_chosen ? each->last : NULL; call;
		     call = run_earlier(log, each, call))
			call->visit = log->visit;
	for (call = log_call(log, peer->latest_slow); call && call->to_mono_ns >= since_mono_ns;
	     call = log_call(log, call->earlier_slow)) {
		if (call->tgid == handling->tgid && call->visit != log->visit &&
		    is_like(call, run)) {
			history.claimed += call->owner != 0;
			history.strays += !call->owner && is_stray(call, handling);
		}
		if (++count == HISTORY_CALLS ||
		    (call->earlier_slow && !log_call(log, call->earlier_slow))) {
			since_mono_ns = call->to_mono_ns;
			break;
		}
	}
	history.seconds = seconds(now_mono_ns - earlier(since_mono_ns, handling->from_mono_ns));
	return history;
}

/* Whether other open requests began just before the chain, and it may be theirs. */
static bool is_contested(struct call_log *log, const struct runs *runs, const struct chain *chain,
			 const struct handling *handling)
{
	uint64_t from_mono_ns = chain->from_mono_ns;
	uint64_t within_ns = earlier(later(2 * chain->before_ns, SOON_NS), RIVAL_MAX_NS);
	unsigned rivals =
		requests_open(&log->requests, handling->tgid,
			      from_mono_ns - earlier(within_ns, from_mono_ns), from_mono_ns);
	unsigned like_runs = 0;

	/* If each of them has a call like it, it does not matter which is whose. */
	for (const struct run *run = runs->items; run < runs->items + runs->count; run++)
		like_runs += run->blame.peer == chain->core->blame.peer &&
			     run->blame.waited_ns >= chain->core->blame.waited_ns / 2 &&
			     run->from_mono_ns <= from_mono_ns + within_ns;
	return rivals && (like_runs <= rivals || chain->before_ns > within_ns);
}

static bool is_credible(struct call_log *log, const struct runs *runs, const struct chain *chain,
			const struct handling *handling)
{
	const struct run *core = chain->core;
	const struct peer *peer = peers_get(&log->peers, core->blame.peer);
	uint64_t nearer_ns = earlier(chain->before_ns, chain->after_ns);
	uint64_t farther_ns = later(chain->before_ns, chain->after_ns);
	bool fits_both = !chain->is_open && farther_ns <= near_ns(chain->waited_ns);

	if (!peer || chain->goes_on || (core->is_unsure && !fits_both))
		return false;
	/* Messages that keep coming are a subscription, unless they are a query's rows. */
	if (core->further_ns > core->blame.waited_ns / 2 &&
	    core->blame.longest_ns < core->blame.waited_ns / 4 &&
	    !log_is_database(peer_service(peer)))
		return false;
	if (core->is_queued)
		return fits_both || (chain->is_open && handling->is_cut);
	if (!fits_both && is_contested(log, runs, chain, handling))
		return false;
	struct history history = history_of(log, peer, runs, core, handling);
	double rate = history.strays / history.seconds;

	if (chain->is_open)
		nearer_ns = chain->before_ns;
	if (history.strays * 4 > history.claimed)
		return (fits_both &&
			rate * seconds(nearer_ns + farther_ns) <= CHANCE_OF_BOTH_ENDS) ||
		       (nearer_ns <= SOON_NS && rate * seconds(nearer_ns) <= CHANCE_OF_ONE_END);
	/* The next call may be the first stray, and the less that has been seen, the likelier. */
	rate += 1 / ((1 + history.claimed) * (1 + history.seconds));
	if (chain->is_open)
		return nearer_ns <= SOON_IF_OPEN_NS &&
		       rate * seconds(nearer_ns) <= CHANCE_OF_OPEN_CALL;
	if (nearer_ns + farther_ns > chain->waited_ns / 3)
		return nearer_ns <= SOON_NS && rate * seconds(nearer_ns) <= CHANCE_WITH_NO_STRAYS;
	return rate * seconds(nearer_ns) * 2 * seconds(farther_ns) / seconds(chain->waited_ns) <=
	       CHANCE_WITH_NO_STRAYS;
}

static struct inference sum_chosen(const struct runs *runs)
{
	const struct run *end = runs->items + runs->count;
	struct inference sum = {0};

	for (const struct run *run = runs->items; run < end; run++) {
		struct blame blame = {0};

		for (const struct run *other = run; run->is_chosen && other < end; other++)
			if (other->is_chosen && other->blame.peer == run->blame.peer)
				blame_add(&blame, &other->blame);
		if (blame.waited_ns > sum.most.waited_ns)
			sum.most = blame;
		sum.all_ns += run->is_chosen ? run->blame.waited_ns : 0;
	}
	return sum;
}

static void claim(struct call_log *log, const struct run *run, const struct handling *handling)
{
	for (struct logged_call *call = run->last; call; call = run_earlier(log, run, call)) {
		/* There, a read may end the calls of several requests, whose writes are their own.
		 */
		if (run->is_multiplexed && call == run->last && call->kind == KIND_ASK)
			continue;
		if (call->owner != handling->owner)
			call->shares -= call->shares > 0;
		call->owner = handling->owner;
	}
	run->last->is_answer = true;
}

/* A handler's calls in parallel, or those that fitted it too loosely, are no strays. */
static void excuse(struct call_log *log, const struct runs *runs, const struct chain *accepted,
		   const struct handling *handling)
{
	for (const struct run *run = runs->items; run < runs->items + runs->count; run++) {
		uint64_t within_ns = earlier(near_ns(run->blame.waited_ns), 2 * SOON_NS);
		bool is_beside = accepted &&
				 run->from_mono_ns + within_ns >= accepted->core->from_mono_ns &&
				 run->from_mono_ns <= accepted->core->from_mono_ns + within_ns;

		if (is_beside || run->from_mono_ns <= handling->ready_mono_ns + within_ns ||
		    (!run->is_open && run->to_mono_ns + within_ns >= handling->to_mono_ns))
			for (struct logged_call *call = run->last; call;
			     call = run_earlier(log, run, call))
				call->is_excused = call->kind != KIND_FURTHER || !run->is_unsure;
	}
}

static bool try_run(struct call_log *log, struct runs *runs, struct run *core,
		    const struct handling *handling, struct inference *found)
{
	uint64_t least_ns = later(WAIT_MIN_NS, (handling->to_mono_ns - handling->ready_mono_ns) /
						       WAIT_MIN_SHARE);
	struct chain chain = chain_around(runs, core, handling);
	struct inference sum = sum_chosen(runs);

	if (sum.most.waited_ns < least_ns || !is_credible(log, runs, &chain, handling))
		return false;
	for (const struct run *run = runs->items; run < runs->items + runs->count; run++)
		if (run->is_chosen)
			claim(log, run, handling);
	excuse(log, runs, &chain, handling);
	*found = sum;
	return true;
}

/* The request's last call, if it made any, is no part of a loop that a later call continues. */
static void spend_last_call(struct call_log *log, const struct handling *handling)
{
	for (uint32_t back = 0; back < SPENT_SEARCHED; back++) {
		struct logged_call *call = log_call(log, log->latest - back);

		if (!call || call->to_mono_ns < handling->from_mono_ns)
			return;
		if (call->tgid == handling->tgid && call->from_mono_ns >= handling->from_mono_ns &&
		    !call->is_spent && !call->owner && call->kind != KIND_CONNECT &&
		    call->to_mono_ns + LINK_NS >= handling->to_mono_ns &&
		    call_length_ns(call) < INFER_HANDLER_MIN_NS && !call->has_child) {
			call->is_spent = true;
			return;
		}
	}
}

static bool try_multiplexed(struct call_log *log, struct runs *runs,
			    const struct handling *handling, struct inference *found)
{
	uint64_t within_ns = near_ns(handling->to_mono_ns - handling->ready_mono_ns);

	runs->count = !handling->is_cut &&
		      runs_find_multiplexed(log, handling, earlier(within_ns, 2 * SOON_NS),
					    &runs->items[0]);
	return runs->count && try_run(log, runs, &runs->items[0], handling, found);
}

struct inference infer_waits(struct call_log *log, const struct handling *handling)
{
	struct inference found = {0};
	struct runs runs;

	if (handling->to_mono_ns >= handling->ready_mono_ns + INFER_HANDLER_MIN_NS &&
	    handling->from_mono_ns >= log->gap_mono_ns) {
		runs_find(log, handling, &runs);
		for (unsigned i = 0; i < runs.count && i < RUNS_TRIED; i++)
			if (try_run(log, &runs, &runs.items[i], handling, &found))
				return found;
		excuse(log, &runs, NULL, handling);
		if (try_multiplexed(log, &runs, handling, &found))
			return found;
	}
	spend_last_call(log, handling);
	return found;
}
