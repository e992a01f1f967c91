#include "timeline/calls/runs.h"

#include "timeline/model/limits.h"

/* A pool hands a connection to the next in line within this, or a fiftieth of the call. */
#define HANDOVER_NS (3 * MS_NS)
#define QUICK_ANSWER_NS (30 * MS_NS)
#define STEP_NS (2 * MS_NS) /* from an answer to the next step, where nothing else intervenes */

static bool is_free(const struct logged_call *call, const struct handling *handling)
{
	return call->tgid == handling->tgid && call->from_mono_ns >= handling->from_mono_ns &&
	       call->from_mono_ns < handling->to_mono_ns &&
	       (call->owner == handling->owner || (call->shares && !call->is_spent));
}

static bool is_others(const struct logged_call *call, const struct handling *handling)
{
	return (call->owner && call->owner != handling->owner) || call->is_spent;
}

/* A write with no answer counts only where the handler is known not to have got what it wanted. */
static bool may_have_waited(struct call_log *log, const struct logged_call *call,
			    const struct handling *handling)
{
	const struct peer *peer = peers_get(&log->peers, call->peer);
	enum service service = peer ? peer_service(peer) : SERVICE_NULL;
	bool is_open = !call->to_mono_ns || call->to_mono_ns > handling->to_mono_ns;

	if (call->is_doubtful)
		return !is_open && handling->has_failed && call->kind == KIND_FURTHER;
	if (is_open && call->kind == KIND_FURTHER && call->to_mono_ns)
		return false;
	return !is_open || handling->is_cut || handling->has_failed || service == SERVICE_DNS;
}

/* Whether the socket passed from one request's call to the next, ever since the handler began. */
static bool was_queued(struct call_log *log, const struct logged_call *first,
		       const struct handling *handling)
{
	const struct logged_call *call = first, *parent;
	uint64_t held_ns = 0;

	while (call->from_mono_ns > handling->ready_mono_ns + HANDOVER_NS) {
		parent = log_call(log, call->parent);
		if (!parent || parent->to_mono_ns > call->from_mono_ns)
			break;
		if (!is_others(parent, handling) && call_length_ns(parent) > HANDOVER_NS)
			return false;
		if (call->from_mono_ns - parent->to_mono_ns >
		    HANDOVER_NS + call_length_ns(parent) / 50)
			break;
		if (is_others(parent, handling))
			held_ns += blame_of(parent, handling->from_mono_ns, NEVER).waited_ns;
		call = parent;
	}
	return first->from_mono_ns > handling->ready_mono_ns && held_ns &&
	       held_ns >= (first->from_mono_ns - handling->ready_mono_ns) / 4 * 3;
}

/* A loop's calls are alike, and no request ends with one. */
static bool continues_a_loop(struct call_log *log, const struct run *run,
			     const struct handling *handling)
{
	const struct logged_call *parent = log_call(log, run->first->parent);

	if (!parent)
		return run->first->kind == KIND_FURTHER;
	if (is_others(parent, handling))
		return run->first->kind == KIND_FURTHER;
	return !run_has_long_call(run) || call_length_ns(parent) >= run->blame.longest_ns / 4;
}

static void keep(struct runs *runs, const struct run *run)
{
	unsigned at = runs->count < RUNS_MAX ? runs->count++ : RUNS_MAX;

	for (; at && runs->items[at - 1].blame.waited_ns < run->blame.waited_ns; at--)
		if (at < RUNS_MAX)
			runs->items[at] = runs->items[at - 1];
	if (at < RUNS_MAX)
		runs->items[at] = *run;
}

static void add_run(struct call_log *log, const struct handling *handling, struct runs *runs,
		    struct logged_call *last)
{
	struct run run = {.last = last,
			  .to_mono_ns = earlier(or_never(last->to_mono_ns), handling->to_mono_ns),
			  .is_open = or_never(last->to_mono_ns) > handling->to_mono_ns};

	for (struct logged_call *call = last; call && is_free(call, handling) &&
					      (!run.first || call->to_mono_ns <= run.from_mono_ns);
	     call = log_call(log, call->parent)) {
		struct blame part = blame_of(call, handling->from_mono_ns, handling->to_mono_ns);

		blame_add(&run.blame, &part);
		if (call->kind == KIND_FURTHER && !run.is_open)
			run.further_ns += part.waited_ns;
		run.is_unsure |= (call->is_shared || call->is_multiplexed) && !run.is_open;
		run.from_mono_ns = call->from_mono_ns;
		run.first = call;
		call->visit = log->visit;
	}
	if (!run.first)
		return;
	run.is_unsure |= run.further_ns > run.blame.waited_ns / 2;
	/* Among many short calls, one is bound to end just before the handler does. */
	uint64_t rare_ns = run_has_long_call(&run) ? run.blame.longest_ns : call_length_ns(last);

	run.goes_on = last->has_child && !run.is_open &&
		      handling->to_mono_ns - run.to_mono_ns > rare_ns / 20;
	/* A busy pool hands some connection on at any time. Only an end shows to which request. */
	if (!handling->is_open && was_queued(log, run.first, handling)) {
		run.is_queued = true;
		run.goes_on &= handling->to_mono_ns - run.to_mono_ns > STEP_NS;
		run.blame.waited_ns += run.from_mono_ns - handling->ready_mono_ns;
		run.from_mono_ns = handling->ready_mono_ns;
	} else if (continues_a_loop(log, &run, handling)) {
		return;
	}
	keep(runs, &run);
}

bool runs_awaits_answer(struct call_log *log, const struct open_call *open)
{
	const struct peer *peer = peers_get(&log->peers, open->call.peer);
	enum service service = peer ? peer_service(peer) : SERVICE_NULL;

	return !open->may_be_last_word || (log_is_database(service) && service != SERVICE_MYSQL);
}

struct open_call *runs_earlier_open(struct call_log *log, const struct handling *handling,
				    const struct open_call *open)
{
	struct open_call *next = open == log->open ? NULL : (open ? open : log->open)->prev;

	return next && next->call.from_mono_ns >= handling->from_mono_ns ? next : NULL;
}

bool runs_has_left_open(struct call_log *log, const struct handling *handling, uint64_t within_ns)
{
	for (struct open_call *open = NULL; (open = runs_earlier_open(log, handling, open));) {
		const struct logged_call *parent = log_call(log, open->call.parent);

		if (is_free(&open->call, handling) && !open->call.is_doubtful &&
		    runs_awaits_answer(log, open) && (!parent || is_free(parent, handling)) &&
		    open->call.from_mono_ns <= handling->ready_mono_ns + within_ns)
			return true;
	}
	return false;
}

void runs_find(struct call_log *log, const struct handling *handling, struct runs *runs)
{
	struct logged_call *call;

	runs->count = 0;
	runs->searched = log->open_count;
	log->visit++;
	for (struct open_call *open = NULL; (open = runs_earlier_open(log, handling, open));)
		if (is_free(&open->call, handling) && may_have_waited(log, &open->call, handling) &&
		    runs_awaits_answer(log, open))
			add_run(log, handling, runs, &open->call);
	for (uint32_t number = log->latest;
	     (call = log_call(log, number)) && call->to_mono_ns >= handling->from_mono_ns;
	     number--, runs->searched++)
		if (call->visit != log->visit && is_free(call, handling) &&
		    may_have_waited(log, call, handling))
			add_run(log, handling, runs, call);
}

/* Whether the read that ended this call is known to have been another request's answer. */
static bool was_outrun(struct call_log *log, uint32_t number, const struct handling *handling)
{
	const struct logged_call *call = log_call(log, number), *twin;

	/* One read ends its calls together, so they lie side by side. */
	while ((twin = log_call(log, number + 1)) && twin->to_mono_ns == call->to_mono_ns)
		number++;
	for (; (twin = log_call(log, number)) && twin->to_mono_ns == call->to_mono_ns; number--)
		if (twin->is_answer && twin->owner != handling->owner)
			return true;
	return false;
}

/* Whether the read came too long after its socket's latest write to be a part of a quick answer. */
static bool is_late_word(struct call_log *log, const struct logged_call *read)
{
	for (const struct logged_call *call = read; call && call->kind != KIND_CONNECT;
	     call = log_call(log, call->parent)) {
		if (read->to_mono_ns - call->from_mono_ns > QUICK_ANSWER_NS)
			return read->kind == KIND_FURTHER || read->is_multiplexed;
		if (call->kind == KIND_ASK)
			break;
	}
	return false;
}

static bool pair_with_write(struct call_log *log, const struct handling *handling,
			    uint32_t read_number, uint64_t within_ns, struct run *run)
{
	struct logged_call *read = log_call(log, read_number), *call, *write = NULL;
	bool is_late = is_late_word(log, read);

	for (uint32_t number = read_number - 1;
	     (call = log_call(log, number)) && call->to_mono_ns >= handling->from_mono_ns; number--)
		if (call->socket == read->socket && call->kind == KIND_ASK &&
		    call->to_mono_ns < read->to_mono_ns && is_free(call, handling) &&
		    call->from_mono_ns <= handling->ready_mono_ns + within_ns &&
		    (is_late || was_outrun(log, number, handling)))
			write = call;
	if (!write)
		return false;
	struct logged_call whole = *read;

	whole.kind = KIND_ASK;
	whole.from_mono_ns = write->from_mono_ns;
	*run = (struct run){.blame = blame_of(&whole, handling->from_mono_ns, handling->to_mono_ns),
			    .from_mono_ns = write->from_mono_ns,
			    .to_mono_ns = read->to_mono_ns,
			    .first = write,
			    .last = read,
			    .is_unsure = true,
			    .is_multiplexed = true};
	run->further_ns = read->kind == KIND_FURTHER ? run->blame.waited_ns : 0;
	return true;
}

bool runs_find_multiplexed(struct call_log *log, const struct handling *handling,
			   uint64_t within_ns, struct run *run)
{
	const struct logged_call *read;
	unsigned tries = 0;

	for (uint32_t number = log->latest; (read = log_call(log, number)) && tries < RUNS_TRIED &&
					    read->to_mono_ns + within_ns >= handling->to_mono_ns;
	     number--) {
		if (read->tgid != handling->tgid || read->to_mono_ns > handling->to_mono_ns ||
		    read->result != CALL_RESULT_ANSWERED || read->kind == KIND_CONNECT)
			continue;
		tries++;
		if (pair_with_write(log, handling, number, within_ns, run))
			return true;
	}
	return false;
}

struct logged_call *run_earlier(struct call_log *log, const struct run *run,
				const struct logged_call *call)
{
	if (call == run->first)
		return NULL;
	return run->is_multiplexed ? run->first : log_call(log, call->parent);
}
