#include "timeline/calls/infer.h"

#include "timeline/model/limits.h"

#define WAIT_MIN_NS (5 * MS_NS)
#define WAIT_MIN_SHARE 5 /* a peer is named for no less than a fifth of the handler */

#define SOON_NS (10 * MS_NS)	     /* for a fit at one end alone */
#define SOON_IF_OPEN_NS (50 * MS_NS) /* for a call that has no end to fit */
#define LATE_IF_ALONE_NS SECOND_NS   /* likewise, in a look, where no other request is near */
#define NEAR_MAX_NS (100 * MS_NS)
#define LINK_NS (5 * MS_NS) /* from one peer's answer to a call to another */

#define HISTORY_NS (60 * SECOND_NS)
#define HISTORY_CALLS 64
#define QUICK_REQUEST_NS (50 * MS_NS)
#define SPENT_SEARCHED 8

/* How often a stray call may be expected to fit as well as one that is accepted. */
#define CHANCE_OF_BOTH_ENDS 0.015
#define CHANCE_OF_ONE_END 0.0002
#define CHANCE_WITH_NO_STRAYS 0.002
#define CHANCE_OF_A_MIX_UP 0.03 /* with another request's call, where only one end fits */
#define CHANCE_OF_OPEN_CALL 0.03
#define CHANCE_WITH_NO_END 0.005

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
	unsigned all, claimed, strays, unprompted;
	double seconds;
};

static double seconds(uint64_t ns)
{
	return (double)ns / SECOND_NS;
}

/* How near a step must be to count as the cause, or the effect, of so long a wait. */
static uint64_t near_ns(uint64_t waited_ns)
{
	return later(earlier(SOON_NS, waited_ns / 4), earlier(waited_ns / 12, NEAR_MAX_NS));
}

/* The time between the run and one end of the chain, or NEVER if they cannot be linked. */
static uint64_t gap_ns(const struct run *run, const struct chain *chain)
{
	uint64_t ns = NEVER;

	if (run->is_chosen || run->is_unsure)
		return NEVER;
	if (!run->is_open && run->to_mono_ns <= chain->from_mono_ns)
		ns = chain->from_mono_ns - run->to_mono_ns;
	else if (!chain->is_open && !run->goes_on && run->from_mono_ns >= chain->to_mono_ns)
		ns = run->from_mono_ns - chain->to_mono_ns;
	return ns <= later(LINK_NS, near_ns(run->blame.waited_ns)) ? ns : NEVER;
}

/* Adds the run whose nearness is least likely to be chance. */
static bool extend(struct runs *runs, struct chain *chain)
{
	struct run *best = NULL;
	double least = 0;

	for (struct run *run = runs->items; run < runs->items + runs->count; run++) {
		uint64_t ns = gap_ns(run, chain);
		double chance = seconds(ns + MS_NS / 10) / seconds(run->blame.waited_ns + 1);

		if (ns != NEVER && (!best || chance < least)) {
			best = run;
			least = chance;
		}
	}
	if (!best)
		return false;
	if (!best->is_open && best->to_mono_ns <= chain->from_mono_ns) {
		chain->before_ns += gap_ns(best, chain);
		chain->from_mono_ns = best->from_mono_ns;
	} else {
		chain->after_ns += gap_ns(best, chain);
		chain->to_mono_ns = best->to_mono_ns;
		chain->is_open = best->is_open;
	}
	chain->waited_ns += best->blame.waited_ns;
	best->is_chosen = true;
	return true;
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

	if (call->marks_a_run && !run_has_long_call(run))
		return true;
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
	/* Any message counts against a run of messages, so that needs the fuller history. */
	int which = run->blame.waited_ns / 4 >= LOG_VERY_SLOW_NS &&
		    (run->further_ns <= run->blame.waited_ns / 2 ||
		     run->blame.longest_ns / 4 >= LOG_VERY_SLOW_NS);

	log->visit++;
	for (const struct run *each = runs->items; each < runs->items + runs->count; each++)
		for (call = each->is_chosen ? each->last : NULL; call;
		     call = run_earlier(log, each, call))
			call->visit = log->visit;
	for (call = log_call(log, peer->latest_slow[which]);
	     call && call->to_mono_ns >= since_mono_ns;
	     call = log_call(log, call->earlier_slow[which])) {
		if (call->tgid == handling->tgid && call->visit != log->visit &&
		    is_like(call, run)) {
			history.all++;
			history.unprompted += !call->is_prompted;
			history.claimed += call->owner != 0;
			history.strays += !call->owner && is_stray(call, handling);
		}
		if (++count == HISTORY_CALLS ||
		    (call->earlier_slow[which] && !log_call(log, call->earlier_slow[which]))) {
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
	uint64_t within_ns = earlier(later(2 * chain->before_ns, SOON_NS), 2 * SOON_NS);
	bool is_late = handling->is_open && chain->before_ns > SOON_IF_OPEN_NS;
	uint64_t back_ns = is_late ? chain->before_ns + LATE_IF_ALONE_NS : within_ns;
	struct rivals found = requests_rivals(
		&log->requests,
		(struct open_request){handling->from_mono_ns, handling->tgid, handling->path_hash},
		from_mono_ns - earlier(back_ns, from_mono_ns),
		from_mono_ns + (handling->is_open ? within_ns : 0));
	unsigned rivals = found.count - (handling->takes_alike ? found.alike : 0);
	unsigned like_runs = 0;

	if (handling->is_open && log->requests.forgotten_mono_ns &&
	    log->requests.forgotten_mono_ns + back_ns >= from_mono_ns)
		return true;
	/* If each of them has a call like it, it does not matter which is whose. */
	for (const struct run *run = runs->items; run < runs->items + runs->count; run++)
		like_runs += run->blame.peer == chain->core->blame.peer &&
			     run->blame.waited_ns >= chain->core->blame.waited_ns / 2 &&
			     run->from_mono_ns <= from_mono_ns + within_ns;
	return rivals && (like_runs <= rivals || chain->before_ns > within_ns);
}

/*
 * Whether the handler holds another run that may as well be its own: a longer one to another peer,
 * or one with which a run of short calls may have been confused.
 */
static bool has_rival_run(const struct runs *runs, const struct run *core)
{
	for (const struct run *run = runs->items; run < runs->items + runs->count; run++) {
		if (run->is_chosen)
			continue;
		if (run->blame.peer == core->blame.peer
			    ? !run_has_long_call(core) && run->blame.waited_ns >= SOON_NS
			    : run < core && !overlap_ns(run->from_mono_ns, run->to_mono_ns,
							core->from_mono_ns, core->to_mono_ns))
			return true;
	}
	return false;
}

/* Of a peer with no strays, the next call may be the first. The less is known, the likelier. */
static double stray_rate(const struct history *history)
{
	return history->strays / history->seconds +
	       1 / ((1 + history->claimed) * (1 + history->seconds));
}

static bool has_strays(const struct history *history)
{
	return history->strays * 4 > history->claimed;
}

static bool is_credible_at_both_ends(const struct chain *chain, const struct history *history)
{
	return !has_strays(history) ||
	       history->strays / history->seconds * seconds(chain->before_ns + chain->after_ns) <=
		       CHANCE_OF_BOTH_ENDS;
}

static bool is_credible_while_open(const struct chain *chain, const struct history *history,
				   const struct handling *handling)
{
	return chain->before_ns <= (handling->is_open ? LATE_IF_ALONE_NS : SOON_IF_OPEN_NS) &&
	       stray_rate(history) * seconds(chain->before_ns) <=
		       (has_strays(history) ? CHANCE_OF_ONE_END : CHANCE_OF_OPEN_CALL);
}

/* For a handler that also did something else, before the chain or after it. */
static bool is_credible_in_part(const struct chain *chain, const struct history *history,
				const struct handling *handling)
{
	const struct run *core = chain->core;
	uint64_t after_ns = core->last->is_end_taken ? NEVER : chain->after_ns;
	double nearer = seconds(earlier(chain->before_ns, after_ns));
	double farther = seconds(later(chain->before_ns, chain->after_ns));
	double unclaimed_rate = (history->all - history->claimed) / history->seconds;

	/* Short calls that reach the handler's end may only be between two of them, and go on. */
	if (!run_has_long_call(core) &&
	    (history->all > history->claimed || chain->before_ns > SOON_NS))
		return false;
	/* A handler may start a call and not await it, so a long sleep after one proves nothing. */
	if (run_has_long_call(core) && chain->after_ns > handling->awake_ns + chain->waited_ns / 4)
		return false;
	if (has_strays(history))
		return nearer <= seconds(SOON_NS) &&
		       stray_rate(history) * nearer <= CHANCE_OF_ONE_END;
	if (chain->before_ns + chain->after_ns <= chain->waited_ns / 3 &&
	    (stray_rate(history) + unclaimed_rate) * nearer * 2 * farther /
			    seconds(chain->waited_ns) <=
		    CHANCE_WITH_NO_STRAYS)
		return true;
	return nearer <= seconds(SOON_NS) &&
	       stray_rate(history) * nearer <= CHANCE_WITH_NO_STRAYS &&
	       history->all / history->seconds * nearer <= CHANCE_OF_A_MIX_UP;
}

static bool is_credible(struct call_log *log, const struct runs *runs, const struct chain *chain,
			const struct handling *handling)
{
	const struct run *core = chain->core;
	const struct peer *peer = peers_get(&log->peers, core->blame.peer);
	bool fits_both = !chain->is_open &&
			 later(chain->before_ns, chain->after_ns) <= near_ns(chain->waited_ns);

	if (!peer || chain->goes_on || (core->is_unsure && !fits_both))
		return false;
	/* Messages that keep coming are a subscription, unless they are a query's rows. */
	if (core->further_ns > core->blame.waited_ns / 2 && !run_has_long_call(core) &&
	    !log_is_database(peer_service(peer)))
		return false;
	if (core->is_queued)
		return chain->is_open ? handling->is_cut
				      : fits_both && chain->after_ns <= 2 * SOON_NS;
	/* Runs of short calls that overlap get mixed up, so a loose fit of one means little. */
	if (fits_both && !run_has_long_call(core) && has_rival_run(runs, core))
		fits_both = chain->before_ns <= SOON_NS;
	if (!fits_both && (has_rival_run(runs, core) || is_contested(log, runs, chain, handling)))
		return false;
	struct history history = history_of(log, peer, runs, core, handling);

	/* Other requests' calls that begin midway through their handlers fit a start by chance. */
	if (handling->is_open &&
	    history.unprompted / history.seconds * seconds(chain->before_ns) > CHANCE_WITH_NO_END)
		return false;
	if (fits_both)
		return is_credible_at_both_ends(chain, &history);
	return chain->is_open ? is_credible_while_open(chain, &history, handling)
			      : is_credible_in_part(chain, &history, handling);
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
	if (call_as_open(run->last) && !run->is_queued)
		call_as_open(run->last)->claimed_path_hash = handling->path_hash;
	for (struct logged_call *call = run->last; call; call = run_earlier(log, run, call)) {
		call->is_answer |= call == run->last;
		/* The write that went before that read may be another request's. */
		if (run->is_multiplexed && call == run->last && call->kind == KIND_ASK)
			continue;
		if (call->owner != handling->owner)
			call->shares -= call->shares > 0;
		call->owner = handling->owner;
	}
}

/*
 * A handler's calls in parallel, and those that fitted it at one end, are no strays. One that ended
 * just before it is not left to a request that ends later still.
 */
static void excuse(struct call_log *log, const struct runs *runs, const struct chain *accepted,
		   const struct handling *handling)
{
	for (const struct run *run = runs->items; run < runs->items + runs->count; run++) {
		uint64_t within_ns = earlier(near_ns(run->blame.waited_ns), SOON_NS);
		uint64_t start_mono_ns =
			accepted ? accepted->core->from_mono_ns : handling->ready_mono_ns;
		bool fits_start = run->from_mono_ns + within_ns >= start_mono_ns &&
				  run->from_mono_ns <= start_mono_ns + within_ns;
		bool fits_end = !accepted && !run->is_open && !run->goes_on &&
				run->to_mono_ns + within_ns >= handling->to_mono_ns;

		if ((!fits_start && !fits_end) || run->is_unsure)
			continue;
		for (struct logged_call *call = run->last; call;
		     call = run_earlier(log, run, call)) {
			call->is_excused = true;
			call->is_end_taken |= fits_end;
		}
	}
}

/* Chooses the chain around the run, and says whether that was the handler's. */
static bool accept_run(struct call_log *log, struct runs *runs, struct run *core,
		       const struct handling *handling, struct chain *chain)
{
	uint64_t least_ns = later(WAIT_MIN_NS, (handling->to_mono_ns - handling->ready_mono_ns) /
						       WAIT_MIN_SHARE);

	*chain = chain_around(runs, core, handling);
	return sum_chosen(runs).most.waited_ns >= least_ns &&
	       is_credible(log, runs, chain, handling);
}

static bool try_run(struct call_log *log, struct runs *runs, struct run *core,
		    const struct handling *handling, struct inference *found)
{
	struct chain chain;

	if (!accept_run(log, runs, core, handling, &chain))
		return false;
	for (const struct run *run = runs->items; run < runs->items + runs->count; run++)
		if (run->is_chosen)
			claim(log, run, handling);
	excuse(log, runs, &chain, handling);
	*found = sum_chosen(runs);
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

static bool try_multiplexed(struct call_log *log, const struct handling *handling,
			    struct inference *found)
{
	uint64_t within_ns = near_ns(handling->to_mono_ns - handling->ready_mono_ns);
	struct runs runs;

	runs.count =
		!handling->is_cut &&
		runs_find_multiplexed(log, handling, earlier(within_ns, 2 * SOON_NS), runs.items);
	return runs.count && try_run(log, &runs, runs.items, handling, found);
}

/* Whether some call that was not accepted fitted one end, and was open for much of the handler. */
static bool has_doubt(struct call_log *log, const struct runs *runs,
		      const struct handling *handling)
{
	uint64_t length_ns = handling->to_mono_ns - handling->ready_mono_ns;
	uint64_t within_ns = near_ns(length_ns);

	for (const struct run *run = runs->items; run < runs->items + runs->count; run++)
		if (run->blame.waited_ns >= length_ns / 3 &&
		    (run->from_mono_ns <= handling->ready_mono_ns + within_ns ||
		     run->to_mono_ns + within_ns >= handling->to_mono_ns))
			return true;
	return runs_has_left_open(log, handling, within_ns);
}

struct inference infer_waits(struct call_log *log, const struct handling *handling)
{
	struct inference found = {0};
	struct runs runs;

	if (handling->to_mono_ns >= handling->ready_mono_ns + INFER_HANDLER_MIN_NS &&
	    handling->from_mono_ns >= log->gap_mono_ns) {
		runs_find(log, handling, &runs);
		/* On a multiplexed connection, a shorter run is likely to be a part of the wait. */
		bool is_filled = runs.count &&
				 runs.items[0].blame.waited_ns >=
					 (handling->to_mono_ns - handling->ready_mono_ns) / 10 * 9;

		if (!is_filled && try_multiplexed(log, handling, &found))
			return found;
		for (unsigned i = 0; i < runs.count && i < RUNS_TRIED; i++)
			if (try_run(log, &runs, &runs.items[i], handling, &found))
				return found;
		excuse(log, &runs, NULL, handling);
		found.is_in_doubt = has_doubt(log, &runs, handling);
	}
	if (handling->to_mono_ns - handling->from_mono_ns < QUICK_REQUEST_NS)
		spend_last_call(log, handling);
	return found;
}

/* The open call that ends the first chain to be accepted, or NULL. */
static struct open_call *find_open_call(struct call_log *log, struct runs *runs,
					const struct handling *handling)
{
	struct chain chain;

	for (unsigned i = 0; i < runs->count && i < RUNS_TRIED; i++) {
		if (!accept_run(log, runs, &runs->items[i], handling, &chain))
			continue;
		for (const struct run *run = runs->items; run < runs->items + runs->count; run++)
			if (run->is_chosen && call_as_open(run->last))
				return call_as_open(run->last);
		break;
	}
	return NULL;
}

struct open_inference infer_open_call(struct call_log *log, const struct handling *handling)
{
	struct handling with_alike = *handling;
	struct open_inference found = {0};
	struct runs runs;

	runs_find(log, handling, &runs);
	found.searched = runs.searched;
	with_alike.takes_alike = true;
	found.call = find_open_call(log, &runs, handling);
	found.is_own = found.call;
	if (!found.call)
		found.call = find_open_call(log, &runs, &with_alike);
	found.is_in_doubt = found.call || has_doubt(log, &runs, handling);
	return found;
}
