#include "timeline/emit/workers.h"

#include "base/utf8.h"
#include "timeline/model/limits.h"

#define JOBS_MAX 256
#define JOB_MIN_NS MS_NS
#define PATHS_MAX 16

/* One request that a worker has served. */
struct job {
	uint64_t listener, path_hash;
	uint64_t from_mono_ns, to_mono_ns;
	size_t path_length;
	char path[RECORD_PATH_SIZE];
};

struct workers {
	struct app_request *serving;
	struct job finished[JOBS_MAX];
	size_t finished_count;
};

struct shares {
	uint64_t from_mono_ns, to_mono_ns;
	size_t count;
	struct share {
		uint64_t path_hash, busy_ns;
		const char *path;
		size_t path_length;
	} paths[PATHS_MAX];
};

struct workers *workers_new(void)
{
	return memory_checked(calloc(1, sizeof(struct workers)));
}

void workers_free(struct workers *workers)
{
	free(workers);
}

static uint64_t listener_of(const struct conn *conn)
{
	return conn->path ? XXH3_64bits(conn->path, EVENT_PATH_SIZE) : conn->server.port;
}

/* The request with the path as the sender gave it. NULL if it came by no traced port. */
static const struct request *origin_of(const struct app_request *app)
{
	const struct exchange *origin = &app->exchange;

	while (origin->caller && origin->caller->source)
		origin = &origin->caller->source->exchange;
	if (origin->edge && origin->request.path)
		return &origin->request;
	/* The edge's exchange is gone once its record is out, and only the receipt shows it. */
	return app->exchange.receipt.exists ? &app->exchange.request : NULL;
}

void workers_enter(struct workers *workers, struct app_request *app)
{
	app->is_serving = true;
	DL_APPEND2(workers->serving, app, serving_prev, serving_next);
}

void workers_leave(struct workers *workers, struct app_request *app, uint64_t now_mono_ns)
{
	uint64_t began_mono_ns = app->exchange.request.began.mono_ns;

	if (!app->is_serving)
		return;
	app->is_serving = false;
	DL_DELETE2(workers->serving, app, serving_prev, serving_next);
	if (now_mono_ns < began_mono_ns + JOB_MIN_NS)
		return;
	const struct request *origin = origin_of(app);

	if (!origin)
		return;
	struct job *job = &workers->finished[workers->finished_count++ % JOBS_MAX];

	job->listener = listener_of(app->exchange.conn);
	job->path_hash = XXH3_64bits(origin->path, origin->path_length);
	job->from_mono_ns = began_mono_ns;
	job->to_mono_ns = now_mono_ns;
	job->path_length = origin->path_length;
	memcpy(job->path, origin->path, origin->path_length);
}

/* With more paths than places, a new one replaces the one with the least time. */
static void add_share(struct shares *shares, struct share new, uint64_t from_mono_ns,
		      uint64_t to_mono_ns)
{
	struct share *share = shares->paths, *least = share, *end = share + shares->count;

	from_mono_ns = from_mono_ns > shares->from_mono_ns ? from_mono_ns : shares->from_mono_ns;
	to_mono_ns = to_mono_ns < shares->to_mono_ns ? to_mono_ns : shares->to_mono_ns;
	if (from_mono_ns >= to_mono_ns)
		return;
	new.busy_ns = to_mono_ns - from_mono_ns;
	for (; share < end && share->path_hash != new.path_hash; share++)
		if (share->busy_ns < least->busy_ns)
			least = share;
	if (share < end)
		share->busy_ns += new.busy_ns;
	else if (shares->count < PATHS_MAX)
		shares->paths[shares->count++] = new;
	else if (least->busy_ns < new.busy_ns)
		*least = new;
}

void workers_held_by(const struct workers *workers, const struct conn *conn, uint64_t from_mono_ns,
		     uint64_t to_mono_ns, char path[RECORD_PATH_SIZE])
{
	struct shares shares = {.from_mono_ns = from_mono_ns, .to_mono_ns = to_mono_ns};
	const struct share *most = shares.paths;
	uint64_t listener = listener_of(conn);
	const struct app_request *app;
	size_t count = 0;

	for (size_t i = 1; i <= JOBS_MAX && i <= workers->finished_count; i++) {
		const struct job *job =
			&workers->finished[(workers->finished_count - i) % JOBS_MAX];

		if (job->to_mono_ns <= from_mono_ns)
			break;
		if (job->listener == listener)
			add_share(&shares,
				  (struct share){job->path_hash, 0, job->path, job->path_length},
				  job->from_mono_ns, job->to_mono_ns);
	}
	DL_FOREACH2(workers->serving, app, serving_next) {
		const struct request *origin = origin_of(app);

		if (count++ == JOBS_MAX)
			break;
		if (origin && listener_of(app->exchange.conn) == listener)
			add_share(&shares,
				  (struct share){XXH3_64bits(origin->path, origin->path_length), 0,
						 origin->path, origin->path_length},
				  app->exchange.request.began.mono_ns, to_mono_ns);
	}
	for (size_t i = 0; i < shares.count; i++)
		if (shares.paths[i].busy_ns > most->busy_ns)
			most = &shares.paths[i];
	/* A brief request that happened to overlap a stall did not cause it. */
	if (most->busy_ns && most->busy_ns >= (to_mono_ns - from_mono_ns) / 10)
		utf8_copy(path, RECORD_PATH_SIZE, most->path, most->path_length);
}
