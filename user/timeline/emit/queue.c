#include "timeline/emit/queue.h"

#include "timeline/emit/turns.h"

/* A thread may read its next request this much sooner than it answers the last. */
#define HANDOVER_NS (20 * MS_NS)

/* What is found out about one wait. */
struct inquiry {
	struct workers *workers;
	const struct queue_wait *wait;
	uint64_t listener;
	uint64_t from_mono_ns, to_mono_ns; /* the part of the wait whose jobs are remembered */
	const struct worker *taker;	   /* NULL if there was none, or it was new */
	bool saw_job_end;		   /* just as the wait ended */
	unsigned handed_count; /* open requests that were passed to some unknown worker */
	struct shares shares;
};

/* How many of the listener's workers spent most of a wait in each way. */
struct tally {
	unsigned stopped, busy;
	unsigned resting;     /* the taker is left out */
	unsigned unexplained; /* not busy, though they could have taken the request */
};

static bool is_most(uint64_t part_ns, uint64_t from_mono_ns, uint64_t to_mono_ns)
{
	return from_mono_ns < to_mono_ns && part_ns > (to_mono_ns - from_mono_ns) / 2;
}

/* Jobs must come latest end first. Time in which a worker had several then counts once. */
static void add_job(struct inquiry *inquiry, const struct job *job)
{
	struct worker *worker = workers_find(inquiry->workers, job->worker);
	uint64_t from_mono_ns = inquiry->from_mono_ns, to_mono_ns = inquiry->to_mono_ns;
	uint64_t busy_ns = overlap_ns(job->from_mono_ns, job->to_mono_ns, from_mono_ns, to_mono_ns);
	uint64_t margin_ns = later(HANDOVER_NS, (to_mono_ns - from_mono_ns) / 10);
	bool went_on = job->to_mono_ns > to_mono_ns + margin_ns;

	if (!worker || !busy_ns || !job->is_solid || job->listener != inquiry->listener)
		return;
	/* A job that stayed open while its thread took another was not what held that thread. */
	if (went_on && worker == inquiry->taker)
		return;
	if (!went_on && job->to_mono_ns + margin_ns >= to_mono_ns)
		inquiry->saw_job_end = true;
	worker->busy_ns += overlap_ns(job->from_mono_ns, job->to_mono_ns, from_mono_ns,
				      worker->busy_from_mono_ns);
	worker->busy_from_mono_ns = earlier(worker->busy_from_mono_ns, job->from_mono_ns);
	shares_add(&inquiry->shares, job->path, busy_ns);
}

static void add_open(struct inquiry *inquiry, const struct app_request *app)
{
	const struct worker *reader = workers_find(inquiry->workers, workers_reader(app));
	uint64_t read_mono_ns = app->exchange.request.began.mono_ns;

	if (!reader || read_mono_ns >= inquiry->to_mono_ns)
		return;
	if (worker_hands_over(reader))
		inquiry->handed_count += reader->listener == inquiry->listener;
	else if (!worker_interleaves(reader, inquiry->to_mono_ns))
		add_job(inquiry, &(struct job){
					 .worker = reader->key,
					 .listener = workers_listener(app->exchange.conn),
					 .from_mono_ns = read_mono_ns,
					 .to_mono_ns = NEVER,
					 .path = workers_path(app),
					 .is_solid = reader->acted_mono_ns <= read_mono_ns,
				 });
}

static void add_jobs(struct inquiry *inquiry)
{
	const struct workers *workers = inquiry->workers;
	const struct job *job = workers_finished(workers, JOBS_MAX - 1);
	const struct app_request *app = NULL;
	struct worker *worker;

	if (job)
		inquiry->from_mono_ns = later(inquiry->from_mono_ns, job->to_mono_ns);
	DL_FOREACH(workers->by_use, worker) {
		worker->busy_ns = 0;
		worker->busy_from_mono_ns = inquiry->to_mono_ns;
		if (worker->absences && worker_hands_over(worker) &&
		    worker->listener == inquiry->listener)
			inquiry->handed_count += worker->absences->count;
	}
	for (size_t i = 0; i < WORKERS_MAX && (app = workers_next_open(workers, app)); i++)
		add_open(inquiry, app);
	for (size_t i = 0;
	     (job = workers_finished(workers, i)) && job->to_mono_ns > inquiry->from_mono_ns; i++)
		add_job(inquiry, job);
}

static bool was_busy(const struct inquiry *inquiry, const struct worker *worker)
{
	return is_most(worker->busy_ns, inquiry->from_mono_ns, inquiry->to_mono_ns);
}

/* Once one process has the request, only its own threads can take it. */
static bool could_have_taken(const struct inquiry *inquiry, const struct worker *worker)
{
	return worker->first_mono_ns < inquiry->from_mono_ns &&
	       or_never(worker->exited_mono_ns) > inquiry->to_mono_ns &&
	       (!inquiry->taker || worker->key >> 32 == inquiry->taker->key >> 32);
}

static struct tally tally_workers(const struct inquiry *inquiry)
{
	uint64_t from_mono_ns = inquiry->wait->from_mono_ns, to_mono_ns = inquiry->to_mono_ns;
	const struct worker *worker;
	struct tally tally = {0};

	DL_FOREACH(inquiry->workers->by_use, worker) {
		if (worker->listener != inquiry->listener)
			continue;
		if (is_most(overlap_ns(worker->stopped_mono_ns, worker->resumed_mono_ns,
				       from_mono_ns, to_mono_ns),
			    from_mono_ns, to_mono_ns)) {
			tally.stopped++;
		} else if (was_busy(inquiry, worker)) {
			tally.busy++;
		} else if (!worker_hands_over(worker)) {
			tally.unexplained += could_have_taken(inquiry, worker);
			tally.resting +=
				worker != inquiry->taker &&
				is_most(spans_within(&worker->rests, from_mono_ns, to_mono_ns),
					from_mono_ns, to_mono_ns);
		}
	}
	return tally;
}

/* Whether requests are what kept this one from a worker. */
static bool was_held(const struct inquiry *inquiry, const struct tally *tally)
{
	if (!tally->busy || tally->unexplained > inquiry->handed_count)
		return false;
	if (inquiry->taker)
		return was_busy(inquiry, inquiry->taker);
	return !inquiry->wait->app || inquiry->saw_job_end;
}

/* "None" needs a count of the workers that were never seen, or several that were all held. */
static int64_t count_idle(const struct inquiry *inquiry, const struct tally *tally)
{
	const struct worker *taker = inquiry->taker;

	if (taker && taker->counted_mono_ns > inquiry->wait->from_mono_ns)
		return (int64_t)tally->resting + taker->untold;
	if (tally->resting)
		return tally->resting;
	return tally->busy > 1 && was_held(inquiry, tally) ? 0 : NUMBER_NULL;
}

/* The thread that a request waited for. */
static const struct worker *find_taker(const struct workers *workers, const struct queue_wait *wait)
{
	const struct worker *reader =
		wait->app ? workers_find(workers, workers_reader(wait->app)) : NULL;

	if (reader && worker_hands_over(reader))
		return workers_find(workers, workers_answerer(wait->app));
	return reader;
}

/* The event loop that took the request or, if none did, the only one that could have. */
static const struct worker *find_loop(const struct inquiry *inquiry, const struct worker *taker)
{
	const struct worker *worker;

	if (!inquiry->wait->app) {
		DL_FOREACH(inquiry->workers->by_use, worker) {
			if (worker->listener != inquiry->listener || worker->exited_mono_ns)
				continue;
			if (taker)
				return NULL;
			taker = worker;
		}
	}
	return taker && worker_interleaves(taker, inquiry->to_mono_ns) ? taker : NULL;
}

void queue_explain(const struct emitter *emitter, const struct queue_wait *wait,
		   struct callback *callback)
{
	const struct worker *taker = find_taker(emitter->workers, wait);
	struct inquiry inquiry = {
		.workers = emitter->workers,
		.wait = wait,
		.listener = workers_listener(wait->conn),
		.from_mono_ns = wait->from_mono_ns,
		.to_mono_ns = wait->to_mono_ns,
		.taker = taker && taker->first_mono_ns < wait->from_mono_ns ? taker : NULL,
	};
	const struct worker *loop = find_loop(&inquiry, taker);
	struct shares blocks = {0};

	if (loop)
		turns_add_all(emitter, loop->key, wait->from_mono_ns, wait->to_mono_ns, &blocks);
	if (is_most(blocks.total_ns, wait->from_mono_ns, wait->to_mono_ns)) {
		shares_name_largest(&blocks, callback->held_by);
		return;
	}
	add_jobs(&inquiry);
	struct tally tally = tally_workers(&inquiry);

	if (tally.stopped)
		return;
	if (was_held(&inquiry, &tally))
		shares_name_largest(&inquiry.shares, callback->held_by);
	if (callback->hops[callback->hop_count - 1].reused != TRUTH_FALSE)
		callback->idle_workers = count_idle(&inquiry, &tally);
}
