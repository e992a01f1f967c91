#include "timeline/emit/blocks.h"

#include "base/array.h"
#include "timeline/model/weight.h"

#define OPEN_SEARCHED_MAX 1024
#define CLEAN_COUNT_MAX 16

struct blocks {
	struct block items[BLOCKS_MAX];
	size_t count;
};

struct blocks *blocks_new(void)
{
	return memory_checked(calloc(1, sizeof(struct blocks)));
}

size_t blocks_weight(const struct blocks *blocks)
{
	return sizeof(*blocks) + earlier(blocks->count, BLOCKS_MAX) * SUSPECTS_MAX *
					 weight_of_block(RECORD_PATH_SIZE + 1);
}

static void clear(struct block *block)
{
	for (size_t i = 0; i < block->suspect_count; i++)
		free((char *)block->suspects[i].path.text);
	*block = (struct block){0};
}

void blocks_free(struct blocks *blocks)
{
	for (size_t i = 0; i < BLOCKS_MAX; i++)
		clear(&blocks->items[i]);
	free(blocks);
}

const struct block *blocks_recent(const struct blocks *blocks, size_t back)
{
	if (back >= BLOCKS_MAX || back >= blocks->count)
		return NULL;
	return &blocks->items[(blocks->count - 1 - back) % BLOCKS_MAX];
}

static const struct block *latest_of(const struct blocks *blocks, uint64_t worker)
{
	const struct block *block;

	for (size_t i = 0; (block = blocks_recent(blocks, i)); i++)
		if (block->worker == worker)
			return block;
	return NULL;
}

bool block_saw_path(const struct block *block, uint64_t path_hash)
{
	return block->open_paths[path_hash / 64 % ARRAY_SIZE(block->open_paths)] >> path_hash % 64 &
	       1;
}

/* NULL if there is none, or several, as on an HTTP/2 connection. */
static struct app_request *find_request(const struct model *model, uint64_t worker,
					struct turn_request which)
{
	const struct conn *conn = which.conn ? model_find_conn(model, which.conn) : NULL;
	struct app_request *only = NULL;
	struct exchange *exchange;

	DL_FOREACH2(conn ? conn->exchanges : NULL, exchange, conn_next) {
		struct app_request *app = exchange_at_app(exchange);

		if (!app || !app->is_serving || workers_reader(app) != worker ||
		    exchange->request.began.mono_ns > which.mono_ns)
			continue;
		if (only)
			return NULL;
		only = app;
	}
	return only;
}

static struct path copy_path(struct path path)
{
	if (path.text)
		path.text = memcpy(memory_checked(malloc(path.length + 1)), path.text, path.length);
	return path;
}

/* A block is one request's, so other requests for that path are not suspected of it. */
static void suspect(struct block *block, struct app_request *app, enum clue clue)
{
	struct suspect *found = block->suspects, *end = found + block->suspect_count;

	if (!app)
		return;
	while (found < end && found->path_hash != app->path_hash)
		found++;
	if (found < end) {
		found->clues |= suspect_is(found, app) ? clue : 0;
	} else if (block->suspect_count < SUSPECTS_MAX) {
		block->suspect_count++;
		*found = (struct suspect){app->exchange.conn->id,
					  app->exchange.request.began.mono_ns, app->path_hash, clue,
					  copy_path(workers_path(app))};
		app->is_suspect = true;
	}
}

static void note_path(struct block *block, uint64_t path_hash)
{
	block->open_paths[path_hash / 64 % ARRAY_SIZE(block->open_paths)] |= 1ULL << path_hash % 64;
}

/* A packed request has been quiet since before the turn. */
static void note_packed(struct worker *worker, struct block *block)
{
	_Static_assert(ARRAY_SIZE(worker->absences->paths) == 8 * sizeof(block->open_paths),
		       "a count for each bit");

	worker->interleaved_mono_ns = block->to_mono_ns;
	for (size_t i = 0; i < ARRAY_SIZE(worker->absences->paths); i++)
		if (worker->absences->paths[i])
			note_path(block, i);
}

/* Requests that were read from `since_mono_ns` on are suspects. */
static void note_open(const struct workers *workers, struct worker *worker, struct block *block,
		      uint64_t since_mono_ns)
{
	struct app_request *app = NULL;

	if (worker->absences)
		note_packed(worker, block);
	for (size_t count = 0; (app = workers_next_open(workers, app)); count++) {
		uint64_t read_mono_ns = app->exchange.request.began.mono_ns;

		if (count == OPEN_SEARCHED_MAX) {
			memset(block->open_paths, 255, sizeof(block->open_paths));
			return;
		}
		if (workers_reader(app) != worker->key)
			continue;
		note_path(block, app->path_hash);
		if (read_mono_ns < block->turn_mono_ns)
			worker->interleaved_mono_ns = block->to_mono_ns;
		if (read_mono_ns >= since_mono_ns)
			suspect(block, app, CLUE_READ);
	}
}

static void find_suspects(const struct emitter *emitter, struct worker *worker, struct block *block,
			  const struct turn_event *event, uint64_t since_mono_ns)
{
	const struct model *model = emitter->model;
	struct app_request *cause = find_request(model, worker->key, event->cause);
	struct turn_request closer = {event->closer, block->from_mono_ns};

	if (!event->had_timer)
		suspect(block, cause, CLUE_CAUSE);
	if (block->suspect_count) {
		since_mono_ns = NEVER;
	} else {
		if (since_mono_ns == event->woke_mono_ns)
			suspect(block, cause, CLUE_WAKER);
		suspect(block, find_request(model, worker->key, event->opener), CLUE_OPENER);
		suspect(block, find_request(model, worker->key, closer), CLUE_CLOSER);
	}
	note_open(emitter->workers, worker, block, since_mono_ns);
}

void blocks_take(const struct emitter *emitter, const struct turn_event *event)
{
	struct blocks *blocks = emitter->blocks;
	struct worker *worker =
		workers_find(emitter->workers, workers_key(event->tgid, event->thread));
	uint64_t from_mono_ns = event->from_mono_ns, to_mono_ns = event->head.mono_ns;

	/* A reader that hands over waits only for its runtime's lock, which any thread may hold. */
	if (!worker || worker_hands_over(worker) || from_mono_ns >= to_mono_ns)
		return;
	worker->polled_mono_ns = event->turn_mono_ns;
	if (overlap_ns(worker->stopped_mono_ns, worker->resumed_mono_ns, from_mono_ns, to_mono_ns) >
	    (to_mono_ns - from_mono_ns) / 2)
		return;
	const struct block *last = latest_of(blocks, worker->key);
	uint64_t since_mono_ns = later(event->woke_mono_ns, last ? last->to_mono_ns : 0);
	struct block *block = &blocks->items[blocks->count++ % BLOCKS_MAX];

	clear(block);
	block->worker = worker->key;
	block->from_mono_ns = from_mono_ns;
	block->to_mono_ns = to_mono_ns;
	block->turn_mono_ns = event->turn_mono_ns;
	block->is_crowd = event->is_crowd;
	block->had_timer = event->had_timer;
	if (!block->is_crowd)
		find_suspects(emitter, worker, block, event, since_mono_ns);
}

void blocks_note_end(const struct emitter *emitter, const struct app_request *app)
{
	if (!app->is_serving)
		return;
	struct route *route = workers_route(emitter->workers, workers_reader(app), app->path_hash);

	if (app->is_suspect) {
		route->suspect_count += route->suspect_count < CLEAN_COUNT_MAX;
	} else {
		route->clean_count += route->clean_count < CLEAN_COUNT_MAX;
		route->suspect_count = 0;
	}
}
