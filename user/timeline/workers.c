#include "timeline/workers.h"

#include "base/utf8.h"

#define SPANS_MAX 256
#define SPAN_MIN_NS MS_NS
#define PATHS_MAX 16

struct span {
	uint64_t listener, path_hash;
	uint64_t from_mono_ns, to_mono_ns;
	size_t path_length;
	char path[RECORD_PATH_SIZE];
};

struct workers {
	struct span finished[SPANS_MAX];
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
	return timeline_alloc(sizeof(struct workers));
}

void workers_free(struct workers *workers)
{
	free(workers);
}

static uint64_t listener_of(const struct conn *conn)
{
	return conn->path ? XXH3_64bits(conn->path, EVENT_PATH_SIZE) : conn->server.port;
}

/* The exchange that has the path as the sender gave it. NULL if it came by no traced port. */
static const struct exchange *origin_of(const struct exchange *request)
{
	const struct exchange *origin = request;

	while (origin->caller)
		origin = origin->caller;
	if (origin->conn->side == SIDE_EDGE && origin->path)
		return origin;
	return request->receipt.exists ? request : NULL;
}

void workers_enter(struct exchange *request)
{
	request->is_serving = true;
	DL_APPEND2(request->timeline->serving, request, serving_prev, serving_next);
}

void workers_leave(struct exchange *request)
{
	struct timeline *timeline = request->timeline;
	struct workers *workers = timeline->workers;

	if (!request->is_serving)
		return;
	request->is_serving = false;
	DL_DELETE2(timeline->serving, request, serving_prev, serving_next);
	if (timeline->now_mono_ns < request->began.mono_ns + SPAN_MIN_NS)
		return;
	const struct exchange *origin = origin_of(request);

	if (!origin)
		return;
	struct span *span = &workers->finished[workers->finished_count++ % SPANS_MAX];

	span->listener = listener_of(request->conn);
	span->path_hash = XXH3_64bits(origin->path, origin->path_length);
	span->from_mono_ns = request->began.mono_ns;
	span->to_mono_ns = timeline->now_mono_ns;
	span->path_length = origin->path_length;
	memcpy(span->path, origin->path, origin->path_length);
}

/* With more paths than places, a new one takes the place of the least. */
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

void workers_held_by(struct timeline *timeline, const struct conn *conn, uint64_t from_mono_ns,
		     uint64_t to_mono_ns, char path[RECORD_PATH_SIZE])
{
	const struct workers *workers = timeline->workers;
	struct shares shares = {.from_mono_ns = from_mono_ns, .to_mono_ns = to_mono_ns};
	const struct share *most = shares.paths;
	uint64_t listener = listener_of(conn);
	const struct exchange *request;
	size_t count = 0;

	for (size_t i = 1; i <= SPANS_MAX && i <= workers->finished_count; i++) {
		const struct span *span =
			&workers->finished[(workers->finished_count - i) % SPANS_MAX];

		if (span->to_mono_ns <= from_mono_ns)
			break;
		if (span->listener == listener)
			add_share(&shares,
				  (struct share){span->path_hash, 0, span->path, span->path_length},
				  span->from_mono_ns, span->to_mono_ns);
	}
	DL_FOREACH2(timeline->serving, request, serving_next) {
		const struct exchange *origin = origin_of(request);

		if (count++ == SPANS_MAX)
			break;
		if (origin && listener_of(request->conn) == listener)
			add_share(&shares,
				  (struct share){XXH3_64bits(origin->path, origin->path_length), 0,
						 origin->path, origin->path_length},
				  request->began.mono_ns, to_mono_ns);
	}
	for (size_t i = 0; i < shares.count; i++)
		if (shares.paths[i].busy_ns > most->busy_ns)
			most = &shares.paths[i];
	/* A brief request that happened to overlap a stall did not cause it. */
	if (most->busy_ns && most->busy_ns >= (to_mono_ns - from_mono_ns) / 10)
		utf8_copy(path, RECORD_PATH_SIZE, most->path, most->path_length);
}
