#include "timeline/emit/workers.h"

#include "base/array.h"
#include "timeline/model/weight.h"

#define JOB_MIN_NS MS_NS
#define TWINS_SEARCHED_MAX 256
/* A reader hands over if others answer what it read several times as often as it answers. */
#define HANDOVERS_MAX 16
#define HANDOVERS_PER_ANSWER 4
/* Requests that were read within this time may enter a pool's queue in either order. */
#define REORDER_NS (20 * MS_NS)

struct workers *workers_new(void)
{
	return memory_checked(calloc(1, sizeof(struct workers)));
}

size_t workers_weight(const struct workers *workers)
{
	return sizeof(*workers) +
	       HASH_COUNT(workers->by_key) * weight_of_hashed(sizeof(struct worker)) +
	       workers->absences_count * weight_of_block(sizeof(struct absences));
}

static void forget_absences(struct workers *workers, struct worker *worker)
{
	workers->absences_count -= worker->absences != NULL;
	free(worker->absences);
	worker->absences = NULL;
}

static void forget_oldest(struct workers *workers)
{
	struct worker *oldest = workers->by_use;

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it misreads uthash */
	HASH_DEL(workers->by_key, oldest);
	DL_DELETE(workers->by_use, oldest);
	forget_absences(workers, oldest);
	free(oldest);
}

void workers_free(struct workers *workers)
{
	while (workers->by_use)
		forget_oldest(workers);
	free(workers);
}

/* A file's path differs from one container to the next, so its realm alone names it. */
uint64_t workers_listener(const struct conn *conn)
{
	if (!conn->path)
		return XXH3_64bits_withSeed(&conn->server, sizeof(conn->server), conn->realm);
	return XXH3_64bits_withSeed(conn->path, conn->path[0] ? 0 : EVENT_PATH_SIZE, conn->realm);
}

uint64_t workers_reader(const struct app_request *app)
{
	return workers_key(app->exchange.process->tgid, app->thread);
}

uint64_t workers_answerer(const struct app_request *app)
{
	const struct answer *answer = &app->exchange.answer;

	return workers_key(app->exchange.process->tgid,
			   answer->status ? answer->latest.thread : app->thread);
}

struct worker *workers_find(const struct workers *workers, uint64_t key)
{
	struct worker *worker;

	HASH_FIND(hh, workers->by_key, &key, sizeof(key), worker);
	return worker;
}

static struct worker *see_worker(struct workers *workers, uint64_t key, uint64_t mono_ns)
{
	struct worker *worker = workers_find(workers, key);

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

	bool has_twins = origin->caller && origin->caller->has_had_candidates;

	if (has_twins)
		origin = twin_of(origin->caller) ?: origin;
	if (origin->edge && origin->request.path)
		return &origin->request;
	/* The edge's exchange is gone once its record is out. An ambiguous one leaves no receipt.
	 */
	return app->exchange.receipt.exists || has_twins ? &app->exchange.request : NULL;
}

struct path workers_path(const struct app_request *app)
{
	const struct request *origin = origin_of(app);

	return origin ? (struct path){origin->path, origin->path_length} : (struct path){0};
}

struct app_request *workers_next_open(const struct workers *workers,
				      const struct app_request *after)
{
	if (after == workers->serving)
		return NULL;
	return after ? after->serving_prev : workers->serving->serving_prev;
}

const struct job *workers_finished(const struct workers *workers, size_t back)
{
	if (back >= JOBS_MAX || back >= workers->finished_count)
		return NULL;
	return &workers->finished[(workers->finished_count - 1 - back) % JOBS_MAX];
}

static uint64_t route_key(uint64_t worker, uint64_t path_hash)
{
	return path_hash + (worker >> 32);
}

struct route workers_peek_route(const struct workers *workers, uint64_t worker, uint64_t path_hash)
{
	uint64_t key = route_key(worker, path_hash);
	const struct route *route = &workers->routes[key % ROUTES_MAX];

	return route->key == key ? *route : (struct route){.key = key};
}

struct route *workers_route(struct workers *workers, uint64_t worker, uint64_t path_hash)
{
	struct route *route = &workers->routes[route_key(worker, path_hash) % ROUTES_MAX];

	*route = workers_peek_route(workers, worker, path_hash);
	return route;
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
	struct worker *worker = see_worker(workers, workers_reader(app), mono_ns);

	end_sleep(worker, mono_ns);
	worker->listener = workers_listener(app->exchange.conn);
	worker->exited_mono_ns = 0;
	worker->acted_mono_ns = later(worker->acted_mono_ns, mono_ns);
	if (worker->open_jobs++)
		worker->interleaved_mono_ns = mono_ns;
	app->is_serving = true;
	DL_APPEND2(workers->serving, app, serving_prev, serving_next);
	workers->serving_count++;
}

static void count_absence(struct absences *absences, const struct app_request *app, int change)
{
	absences->count += change;
	absences->paths[app->path_hash % ARRAY_SIZE(absences->paths)] += change;
	for (int kind = 0; kind < PROBE_COUNT; kind++)
		absences->unfired[kind] += app->exchange.firings.mono_ns[kind] ? 0 : change;
}

void workers_set_aside(struct workers *workers, struct app_request *app)
{
	if (!app->is_serving)
		return;
	struct worker *worker = workers_find(workers, workers_reader(app));

	DL_DELETE2(workers->serving, app, serving_prev, serving_next);
	workers->serving_count--;
	app->serving_prev = app->serving_next = NULL;
	if (!worker || !app->is_shared)
		return;
	if (!worker->absences) {
		worker->absences = memory_checked(calloc(1, sizeof(*worker->absences)));
		worker->absences->serial = ++workers->last_serial ?: 1;
		workers->absences_count++;
	}
	app->absences_serial = worker->absences->serial;
	count_absence(worker->absences, app, 1);
}

void workers_take_back(struct workers *workers, struct app_request *app)
{
	if (!app->is_serving)
		return;
	struct worker *worker = workers_find(workers, workers_reader(app));

	DL_PREPEND2(workers->serving, app, serving_prev, serving_next);
	workers->serving_count++;
	/* The worker may have been forgotten meanwhile, and seen again. */
	if (worker && worker->absences && worker->absences->serial == app->absences_serial) {
		count_absence(worker->absences, app, -1);
		if (!worker->absences->count)
			forget_absences(workers, worker);
	}
	app->absences_serial = 0;
}

const struct absences *workers_absences(const struct workers *workers, uint64_t tgid,
					uint64_t thread)
{
	const struct worker *worker =
		workers->absences_count ? workers_find(workers, workers_key(tgid, thread)) : NULL;

	return worker ? worker->absences : NULL;
}

static void count_handover(struct worker *reader, struct worker *answerer)
{
	if (reader != answerer && reader->handovers < HANDOVERS_MAX)
		reader->handovers++;
	if (answerer->handovers > -HANDOVERS_MAX)
		answerer->handovers -= HANDOVERS_PER_ANSWER;
}

/*
 * Whether a thread took this request from a queue, and served it alone. Such a thread answers in
 * the order of reading. One that writes for many handlers, or carries virtual threads, does not.
 */
static bool took_from_queue(struct worker *answerer, const struct worker *reader,
			    uint64_t ready_mono_ns, uint64_t now_mono_ns)
{
	if (ready_mono_ns + REORDER_NS < answerer->latest_ready_mono_ns)
		answerer->reordered_mono_ns = now_mono_ns;
	answerer->latest_ready_mono_ns = later(answerer->latest_ready_mono_ns, ready_mono_ns);
	return worker_hands_over(reader) && !answerer->open_jobs &&
	       (!answerer->reordered_mono_ns ||
		answerer->reordered_mono_ns + WORKER_MEMORY_NS <= now_mono_ns);
}

/*
 * Handlers that wait side by side for equal times also end in order. So a request has queued only
 * if it took much longer than one that had no other before it.
 */
static void note_queueing(struct workers *workers, struct app_request *app, const struct job *job,
			  uint64_t ready_mono_ns)
{
	struct route *route = workers_route(workers, job->worker, app->path_hash);
	uint64_t took_ns = job->to_mono_ns - earlier(ready_mono_ns, job->to_mono_ns);

	if (job->from_mono_ns <= ready_mono_ns)
		route->alone_ns = took_ns;
	else if (job->is_solid && took_ns > route->alone_ns + route->alone_ns / 2)
		app->freed_mono_ns = job->from_mono_ns;
}

static void keep_job(struct workers *workers, const struct app_request *app, struct job job)
{
	size_t place = workers->finished_count++ % JOBS_MAX;

	job.listener = workers_listener(app->exchange.conn);
	job.path = workers_path(app);
	if (job.path.text)
		job.path.text =
			memcpy(workers->finished_paths[place], job.path.text, job.path.length);
	workers->finished[place] = job;
}

void workers_leave(struct workers *workers, struct app_request *app, uint64_t now_mono_ns)
{
	if (!app->is_serving)
		return;
	const struct request *request = &app->exchange.request;
	uint64_t read_mono_ns = request->began.mono_ns;
	uint64_t ready_mono_ns = later(read_mono_ns, request->last_byte_mono_ns);
	struct worker *reader = see_worker(workers, workers_reader(app), now_mono_ns);
	struct worker *answerer = see_worker(workers, workers_answerer(app), now_mono_ns);
	struct job job = {
		.worker = answerer->key,
		.path_hash = app->path_hash,
		.read_mono_ns = read_mono_ns,
		.from_mono_ns = later(answerer == reader ? read_mono_ns : ready_mono_ns,
				      answerer->acted_mono_ns),
		.to_mono_ns = now_mono_ns,
	};

	reader->open_jobs -= reader->open_jobs > 0;
	app->is_serving = false;
	DL_DELETE2(workers->serving, app, serving_prev, serving_next);
	workers->serving_count--;
	if (app->exchange.answer.status)
		count_handover(reader, answerer);
	if (answerer == reader) {
		job.is_solid = !worker_hands_over(reader) &&
			       later(reader->acted_mono_ns, reader->polled_mono_ns) <= read_mono_ns;
	} else {
		job.is_solid = took_from_queue(answerer, reader, ready_mono_ns, now_mono_ns);
		note_queueing(workers, app, &job, ready_mono_ns);
	}
	answerer->acted_mono_ns = now_mono_ns;
	if (now_mono_ns >= job.from_mono_ns + JOB_MIN_NS)
		keep_job(workers, app, job);
}

void workers_take(struct workers *workers, const struct worker_event *event)
{
	uint64_t mono_ns = event->head.mono_ns;
	struct worker *worker =
		see_worker(workers, workers_key(event->tgid, event->thread), mono_ns);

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
