#include "timeline/emit/workers.h"

#include "base/utf8.h"
#include "timeline/model/limits.h"
#include "timeline/model/spans.h"

#define WORKERS_MAX 1024
#define JOBS_MAX 256
#define JOB_MIN_NS MS_NS
#define PATHS_MAX 16
#define TWINS_SEARCHED_MAX 256
/* An event loop may read its next request this much sooner than it answers the last. */
#define HANDOVER_NS (20 * MS_NS)

struct worker {
	uint64_t key;
	uint64_t listener; /* of its latest request */
	uint64_t first_mono_ns, exited_mono_ns;
	unsigned open_jobs;
	struct spans rests;
	uint64_t stopped_mono_ns, resumed_mono_ns; /* its latest stop */
	uint64_t counted_mono_ns;
	uint32_t untold; /* what it counted then: the idle workers that have told of no rest */

	/* Within the wait that is being explained. */
	uint64_t busy_ns, busy_from_mono_ns;

	struct worker *prev, *next;
	UT_hash_handle hh;
};

/* One request that a worker has served. */
struct job {
	uint64_t worker, listener;
	uint64_t from_mono_ns, to_mono_ns;
	const char *path; /* NULL if it came by no traced port */
	size_t path_length;
	bool is_shared;
};

struct workers {
	struct worker *by_key, *by_use; /* least recently seen first */
	struct app_request *serving;
	struct job finished[JOBS_MAX];
	char finished_paths[JOBS_MAX][RECORD_PATH_SIZE];
	size_t finished_count;
};

/* What is found out about one wait. */
struct inquiry {
	struct workers *workers;
	const struct queue_wait *wait;
	uint64_t listener;
	uint64_t from_mono_ns, to_mono_ns; /* the part of the wait whose jobs are remembered */
	const struct worker *taker;	   /* NULL if there was none, or it was new */
	bool saw_job_end;		   /* just as the wait ended */
	size_t share_count;
	struct share {
		uint64_t path_hash, busy_ns;
		const char *path;
		size_t path_length;
	} shares[PATHS_MAX];
};

/* How many of the listener's workers spent most of a wait in each way. */
struct tally {
	unsigned stopped, busy;
	unsigned resting;     /* the taker is left out */
	unsigned unexplained; /* not busy, though they could have taken the request */
};

struct workers *workers_new(void)
{
	return memory_checked(calloc(1, sizeof(struct workers)));
}

static void forget_oldest(struct workers *workers)
{
	struct worker *oldest = workers->by_use;

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it misreads uthash */
	HASH_DEL(workers->by_key, oldest);
	DL_DELETE(workers->by_use, oldest);
	free(oldest);
}

void workers_free(struct workers *workers)
{
	while (workers->by_use)
		forget_oldest(workers);
	free(workers);
}

/* A file's path differs from one container to the next, so its realm alone names it. */
static uint64_t listener_of(const struct conn *conn)
{
	if (!conn->path)
		return XXH3_64bits_withSeed(&conn->server, sizeof(conn->server), conn->realm);
	return XXH3_64bits_withSeed(conn->path, conn->path[0] ? 0 : EVENT_PATH_SIZE, conn->realm);
}

static uint64_t key_of(uint64_t tgid, uint64_t thread)
{
	return tgid << 32 | (uint32_t)thread;
}

static uint64_t worker_of(const struct app_request *app)
{
	return key_of(app->exchange.process->tgid, app->thread);
}

static struct worker *find_worker(const struct workers *workers, uint64_t key)
{
	struct worker *worker;

	HASH_FIND(hh, workers->by_key, &key, sizeof(key), worker);
	return worker;
}

static struct worker *see_worker(struct workers *workers, uint64_t key, uint64_t mono_ns)
{
	struct worker *worker = find_worker(workers, key);

	if (worker) {
		DL_DELETE(workers->by_use, worker);
	} else {
		if (HASH_COUNT(workers->by_key) == WORKERS_MAX)
			forget_oldest(workers);
		worker = memory_checked(calloc(1, sizeof(*worker)));
		worker->key = key;
		worker->first_mono_ns = mono_ns;
		HASH_ADD(hh, workers->by_key, key, sizeof(key), worker);
	}
	DL_APPEND(workers->by_use, worker);
	return worker;
}

/* Identical requests cannot be joined while they are in flight, but any of them has the path. */
static const struct exchange *twin_of(const struct upstream_try *upstream)
{
	const struct proxy_request *request;
	size_t count = 0;

	DL_FOREACH(upstream->exchange.process->proxy.requests, request) {
		if (request->exchange.request.print.target_hash ==
		    upstream->exchange.request.print.target_hash)
			return &request->exchange;
		if (++count == TWINS_SEARCHED_MAX)
			break;
	}
	return NULL;
}

/* The request with the path as the sender gave it. NULL if it came by no traced port. */
static const struct request *origin_of(const struct app_request *app)
{
	const struct exchange *origin = &app->exchange;

	while (origin->caller && origin->caller->source)
		origin = &origin->caller->source->exchange;
	if (origin->caller && origin->caller->has_had_candidates)
		origin = twin_of(origin->caller) ?: origin;
	if (origin->edge && origin->request.path)
		return &origin->request;
	/* The edge's exchange is gone once its record is out, and only the receipt shows it. */
	return app->exchange.receipt.exists ? &app->exchange.request : NULL;
}

static struct job job_of(const struct app_request *app, uint64_t to_mono_ns)
{
	const struct request *origin = origin_of(app);

	return (struct job){
		.worker = worker_of(app),
		.listener = listener_of(app->exchange.conn),
		.from_mono_ns = app->exchange.request.began.mono_ns,
		.to_mono_ns = to_mono_ns,
		.path = origin ? origin->path : NULL,
		.path_length = origin ? origin->path_length : 0,
		.is_shared = app->is_shared,
	};
}

static void end_sleep(struct worker *worker, uint64_t mono_ns)
{
	spans_close(&worker->rests, mono_ns);
	if (worker->resumed_mono_ns == NEVER)
		worker->resumed_mono_ns = mono_ns;
}

void workers_enter(struct workers *workers, struct app_request *app)
{
	uint64_t mono_ns = app->exchange.request.began.mono_ns;

	if (app->exchange.process->is_go)
		return;
	struct worker *worker = see_worker(workers, worker_of(app), mono_ns);

	end_sleep(worker, mono_ns);
	worker->listener = listener_of(app->exchange.conn);
	worker->exited_mono_ns = 0;
	worker->open_jobs++;
	app->is_serving = true;
	DL_APPEND2(workers->serving, app, serving_prev, serving_next);
}

void workers_leave(struct workers *workers, struct app_request *app, uint64_t now_mono_ns)
{
	if (!app->is_serving)
		return;
	struct worker *worker = see_worker(workers, worker_of(app), now_mono_ns);

	worker->open_jobs -= worker->open_jobs > 0;
	app->is_serving = false;
	DL_DELETE2(workers->serving, app, serving_prev, serving_next);
	if (now_mono_ns < app->exchange.request.began.mono_ns + JOB_MIN_NS)
		return;
	size_t place = workers->finished_count++ % JOBS_MAX;
	struct job *job = &workers->finished[place];

	*job = job_of(app, now_mono_ns);
	if (job->path)
		job->path = memcpy(workers->finished_paths[place], job->path, job->path_length);
}

void workers_take(struct workers *workers, const struct worker_event *event)
{
	uint64_t mono_ns = event->head.mono_ns;
	struct worker *worker = see_worker(workers, key_of(event->tgid, event->thread), mono_ns);

	end_sleep(worker, mono_ns);
	/* With a request open, it waits for the rest of that one. */
	if (event->news == WORKER_RESTS && !worker->open_jobs) {
		spans_open(&worker->rests, mono_ns);
	} else if (event->news == WORKER_STOPS) {
		worker->stopped_mono_ns = mono_ns;
		worker->resumed_mono_ns = NEVER;
	} else if (event->news == WORKER_EXITS) {
		worker->exited_mono_ns = mono_ns;
	} else if (event->news == WORKER_COUNTED) {
		worker->counted_mono_ns = mono_ns;
		worker->untold = event->count;
	}
}

/* With more paths than places, a new one replaces the one with the least time. */
static void add_share(struct inquiry *inquiry, struct share new)
{
	struct share *share = inquiry->shares, *least = share, *end = share + inquiry->share_count;

	for (; share < end && share->path_hash != new.path_hash; share++)
		if (share->busy_ns < least->busy_ns)
			least = share;
	if (share < end)
		share->busy_ns += new.busy_ns;
	else if (inquiry->share_count < PATHS_MAX)
		inquiry->shares[inquiry->share_count++] = new;
	else if (least->busy_ns < new.busy_ns)
		*least = new;
}

/* Jobs must come latest end first. Time in which a worker had several then counts once. */
static void add_job(struct inquiry *inquiry, const struct job *job)
{
	struct worker *worker = find_worker(inquiry->workers, job->worker);
	uint64_t from_mono_ns = inquiry->from_mono_ns, to_mono_ns = inquiry->to_mono_ns;
	uint64_t busy_ns = overlap_ns(job->from_mono_ns, job->to_mono_ns, from_mono_ns, to_mono_ns);
	uint64_t margin_ns = later(HANDOVER_NS, (to_mono_ns - from_mono_ns) / 10);
	bool went_on = job->to_mono_ns > to_mono_ns + margin_ns;

	if (!worker || !busy_ns || job->listener != inquiry->listener)
		return;
	/* A job that stayed open while its thread took another was not what held that thread. */
	if (went_on && (job->is_shared || worker == inquiry->taker))
		return;
	if (!went_on && job->to_mono_ns + margin_ns >= to_mono_ns)
		inquiry->saw_job_end = true;
	worker->busy_ns += overlap_ns(job->from_mono_ns, job->to_mono_ns, from_mono_ns,
				      worker->busy_from_mono_ns);
	worker->busy_from_mono_ns = earlier(worker->busy_from_mono_ns, job->from_mono_ns);
	add_share(inquiry, (struct share){XXH3_64bits(job->path, job->path_length), busy_ns,
					  job->path, job->path_length});
}

static void add_jobs(struct inquiry *inquiry)
{
	const struct workers *workers = inquiry->workers;
	const struct app_request *app;
	struct worker *worker;
	size_t count = 0;

	if (workers->finished_count >= JOBS_MAX)
		inquiry->from_mono_ns =
			later(inquiry->from_mono_ns,
			      workers->finished[workers->finished_count % JOBS_MAX].to_mono_ns);
	DL_FOREACH(workers->by_use, worker) {
		worker->busy_ns = 0;
		worker->busy_from_mono_ns = inquiry->to_mono_ns;
	}
	DL_FOREACH2(workers->serving, app, serving_next) {
		struct job job = job_of(app, NEVER);

		if (count++ == WORKERS_MAX)
			break;
		add_job(inquiry, &job);
	}
	for (size_t i = 1; i <= JOBS_MAX && i <= workers->finished_count; i++) {
		const struct job *job =
			&workers->finished[(workers->finished_count - i) % JOBS_MAX];

		if (job->to_mono_ns <= inquiry->from_mono_ns)
			break;
		add_job(inquiry, job);
	}
}

static bool is_most(uint64_t part_ns, uint64_t from_mono_ns, uint64_t to_mono_ns)
{
	return from_mono_ns < to_mono_ns && part_ns > (to_mono_ns - from_mono_ns) / 2;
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
		} else {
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
	if (!tally->busy || tally->unexplained)
		return false;
	if (inquiry->taker)
		return was_busy(inquiry, inquiry->taker);
	return !inquiry->wait->app || inquiry->saw_job_end;
}

static void name_holder(const struct inquiry *inquiry, char path[RECORD_PATH_SIZE])
{
	const struct share *most = inquiry->shares;

	for (size_t i = 0; i < inquiry->share_count; i++)
		if (inquiry->shares[i].busy_ns > most->busy_ns)
			most = &inquiry->shares[i];
	if (most->path)
		utf8_copy(path, RECORD_PATH_SIZE, most->path, most->path_length);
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

void workers_explain(struct workers *workers, const struct queue_wait *wait,
		     struct callback *callback)
{
	const struct worker *taker = wait->app ? find_worker(workers, worker_of(wait->app)) : NULL;
	struct inquiry inquiry = {
		.workers = workers,
		.wait = wait,
		.listener = listener_of(wait->conn),
		.from_mono_ns = wait->from_mono_ns,
		.to_mono_ns = wait->to_mono_ns,
		.taker = taker && taker->first_mono_ns < wait->from_mono_ns ? taker : NULL,
	};

	add_jobs(&inquiry);
	struct tally tally = tally_workers(&inquiry);

	if (tally.stopped)
		return;
	if (was_held(&inquiry, &tally))
		name_holder(&inquiry, callback->held_by);
	if (callback->hops[callback->hop_count - 1].reused != TRUTH_FALSE)
		callback->idle_workers = count_idle(&inquiry, &tally);
}
