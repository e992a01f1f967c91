#include "timeline/emit/turns.h"

#define COMPARED_MAX 8 /* blocks, to judge one by */
/* A request waits for one turn each time that it resumes, and is taken to resume no more often. */
#define RESUMES_MAX 16

/* Whether two blocks could be the same work. */
static bool is_alike(const struct block *a, const struct block *b)
{
	return a->worker == b->worker && !b->is_crowd &&
	       block_length_ns(a) <= 4 * block_length_ns(b) &&
	       block_length_ns(b) <= 4 * block_length_ns(a) &&
	       b->to_mono_ns + WORKER_MEMORY_NS > a->to_mono_ns;
}

static const struct suspect *cause_of(const struct block *block)
{
	return block->suspect_count && block->suspects[0].clues & CLUE_CAUSE ? block->suspects
									     : NULL;
}

static unsigned weigh_clues(const struct block *block, uint64_t path_hash)
{
	for (size_t i = 0; i < block->suspect_count; i++)
		if (block->suspects[i].path_hash == path_hash)
			return cause_of(block) ? 3 : __builtin_popcount(block->suspects[i].clues);
	return 0;
}

/*
 * The weight of the clues against a suspect's path in the latest blocks like this one. It is 0
 * unless the path was near three in four of them. One block is enough only if the loop was awake
 * for that request, or the block lay between a read for it and a write to it.
 */
static unsigned weigh(const struct blocks *blocks, const struct block *block,
		      const struct suspect *suspect)
{
	const unsigned both_ends = CLUE_OPENER | CLUE_CLOSER;
	bool is_close = suspect->clues & CLUE_WAKER || (suspect->clues & both_ends) == both_ends;
	unsigned count = 0, near_count = 0, sum = 0;
	const struct block *other;

	for (size_t i = 0; count < COMPARED_MAX && (other = blocks_recent(blocks, i)); i++) {
		if (!is_alike(block, other))
			continue;
		unsigned weight = weigh_clues(other, suspect->path_hash);

		count += weight || !cause_of(other);
		near_count += weight > 0;
		sum += weight;
	}
	return 4 * near_count >= 3 * count && (near_count > 1 || is_close) ? sum : 0;
}

/*
 * The cause of other blocks like this one, if one path caused them all and had a request open in
 * every such block. Which of that path's requests this block was is not known.
 */
static const struct suspect *find_repeater(const struct blocks *blocks, const struct block *block)
{
	const struct block *alike[COMPARED_MAX], *other;
	const struct suspect *repeater = NULL;
	size_t count = 0, caused_count = 0;

	for (size_t i = 0; count < COMPARED_MAX && (other = blocks_recent(blocks, i)); i++) {
		if (!is_alike(block, other))
			continue;
		alike[count++] = other;
		if (!cause_of(other))
			continue;
		if (repeater && repeater->path_hash != cause_of(other)->path_hash)
			return NULL;
		repeater = cause_of(other);
		caused_count++;
	}
	if (caused_count < 2 || !block_saw_path(block, repeater->path_hash))
		return NULL;
	for (size_t i = 0; i < count; i++)
		if (!block_saw_path(alike[i], repeater->path_hash))
			return NULL;
	return repeater;
}

/* NULL if the block was no request's, or if it cannot be told whose. */
static const struct suspect *owner_of(const struct emitter *emitter, const struct block *block)
{
	const struct suspect *first = NULL;
	unsigned most = 0, second = 0;

	if (cause_of(block))
		return cause_of(block);
	for (size_t i = 0; i < block->suspect_count; i++) {
		const struct suspect *suspect = &block->suspects[i];
		struct route route =
			workers_peek_route(emitter->workers, block->worker, suspect->path_hash);
		unsigned weight = route.clean_count > route.suspect_count
					  ? 0
					  : weigh(emitter->blocks, block, suspect);

		second = later(second, earlier(weight, most));
		if (weight > most) {
			first = suspect;
			most = weight;
		}
	}
	return 2 * most >= 3 * second ? first : NULL;
}

/* Whether the loop has had such a block with no known owner, and no request for this path open. */
static bool happens_without(const struct emitter *emitter, const struct block *block,
			    uint64_t path_hash)
{
	const struct block *other;

	for (size_t i = 0; (other = blocks_recent(emitter->blocks, i)); i++)
		if (is_alike(block, other) && !block_saw_path(other, path_hash) && !cause_of(other))
			return true;
	return false;
}

/* Whether more requests for this path have waited through the block than had one each. */
static bool has_too_many_waiters(const struct emitter *emitter, const struct block *block,
				 const struct app_request *app)
{
	uint64_t read_mono_ns = app->exchange.request.began.mono_ns, since_mono_ns = read_mono_ns;
	size_t waiter_count = 1, block_count = 0;
	const struct block *other;
	const struct job *job;

	for (size_t i = 0;
	     (job = workers_finished(emitter->workers, i)) && job->to_mono_ns >= block->to_mono_ns;
	     i++) {
		if (job->worker != block->worker || job->path_hash != app->path_hash ||
		    job->read_mono_ns == read_mono_ns || job->read_mono_ns > block->from_mono_ns)
			continue;
		waiter_count++;
		since_mono_ns = earlier(since_mono_ns, job->read_mono_ns);
	}
	for (size_t i = 0;
	     (other = blocks_recent(emitter->blocks, i)) && other->to_mono_ns > since_mono_ns; i++)
		block_count += is_alike(block, other);
	return waiter_count > block_count;
}

/* A block with no known owner may be the request's own work, between two of its waits. */
static bool is_of_others(const struct emitter *emitter, const struct block *block,
			 const struct suspect *owner, const struct app_request *app)
{
	if (owner)
		return !suspect_is(owner, app);
	for (size_t i = 0; i < block->suspect_count; i++)
		if (suspect_is(&block->suspects[i], app) &&
		    block->suspects[i].clues & (CLUE_OPENER | CLUE_WAKER))
			return false;
	return happens_without(emitter, block, app->path_hash) ||
	       (block->had_timer && has_too_many_waiters(emitter, block, app));
}

/* In a run of short steps, the time before each answer is that request's. */
static void add_crowd(const struct emitter *emitter, const struct block *crowd,
		      const struct app_request *except, uint64_t from_mono_ns, uint64_t to_mono_ns,
		      struct shares *shares)
{
	const struct job *job;

	from_mono_ns = later(from_mono_ns, crowd->from_mono_ns);
	to_mono_ns = earlier(to_mono_ns, crowd->to_mono_ns);
	for (size_t i = 0;
	     (job = workers_finished(emitter->workers, i)) && job->to_mono_ns > from_mono_ns; i++) {
		uint64_t ns =
			overlap_ns(job->from_mono_ns, job->to_mono_ns, from_mono_ns, to_mono_ns);

		if (ns && job->worker == crowd->worker &&
		    job->to_mono_ns - job->from_mono_ns < TURN_BLOCK_NS &&
		    !(except && job->read_mono_ns == except->exchange.request.began.mono_ns))
			shares_add(shares, job->path, ns);
	}
}

/* With `except`, leaves out what may be that request's own work. */
static void add(const struct emitter *emitter, const struct block *block,
		const struct app_request *except, uint64_t from_mono_ns, uint64_t to_mono_ns,
		struct shares *shares)
{
	uint64_t ns = overlap_ns(block->from_mono_ns, block->to_mono_ns, from_mono_ns, to_mono_ns);

	if (!ns)
		return;
	if (block->is_crowd) {
		add_crowd(emitter, block, except, from_mono_ns, to_mono_ns, shares);
		return;
	}
	const struct suspect *owner = owner_of(emitter, block);
	const struct suspect *repeater = owner ? NULL : find_repeater(emitter->blocks, block);

	if (repeater && (!except || repeater->path_hash != except->path_hash))
		owner = repeater;
	if (!except || is_of_others(emitter, block, owner, except))
		shares_add(shares, owner ? owner->path : (struct path){0}, ns);
}

void turns_add_all(const struct emitter *emitter, uint64_t worker, uint64_t from_mono_ns,
		   uint64_t to_mono_ns, struct shares *shares)
{
	const struct block *block;

	for (size_t i = 0;
	     (block = blocks_recent(emitter->blocks, i)) && block->to_mono_ns > from_mono_ns; i++)
		if (block->worker == worker)
			add(emitter, block, NULL, from_mono_ns, to_mono_ns, shares);
}

/*
 * A request that still waited long after a block was not waiting for the loop. So this finds the
 * longest stretch, up to the answer, of which long turns fill two thirds, and returns its start.
 */
static uint64_t find_held_from(const struct blocks *blocks, uint64_t worker, uint64_t from_mono_ns,
			       uint64_t to_mono_ns)
{
	uint64_t held_from_mono_ns = to_mono_ns, blocked_ns = 0, turn_mono_ns = 0,
		 turn_end_mono_ns = 0;
	const struct block *block;

	for (size_t i = 0; (block = blocks_recent(blocks, i)) && block->to_mono_ns > from_mono_ns;
	     i++) {
		uint64_t start_mono_ns = later(block->from_mono_ns, from_mono_ns);

		if (block->worker != worker || start_mono_ns >= to_mono_ns)
			continue;
		if (block->turn_mono_ns != turn_mono_ns) {
			turn_mono_ns = block->turn_mono_ns;
			turn_end_mono_ns = block->to_mono_ns;
		}
		if (turn_end_mono_ns - turn_mono_ns < (to_mono_ns - from_mono_ns) / RESUMES_MAX)
			continue;
		blocked_ns += earlier(block->to_mono_ns, to_mono_ns) - start_mono_ns;
		if (3 * blocked_ns >= 2 * (to_mono_ns - start_mono_ns))
			held_from_mono_ns = start_mono_ns;
	}
	return held_from_mono_ns;
}

void turns_add_holding(const struct emitter *emitter, const struct app_request *app,
		       uint64_t from_mono_ns, uint64_t to_mono_ns, struct shares *shares)
{
	uint64_t worker = workers_reader(app);
	const struct block *block;

	from_mono_ns = find_held_from(emitter->blocks, worker, from_mono_ns, to_mono_ns);
	for (size_t i = 0;
	     (block = blocks_recent(emitter->blocks, i)) && block->to_mono_ns > from_mono_ns; i++)
		if (block->worker == worker)
			add(emitter, block, app, from_mono_ns, to_mono_ns, shares);
}

bool turns_were_own(const struct emitter *emitter, const struct app_request *app,
		    uint64_t from_mono_ns, uint64_t to_mono_ns)
{
	const struct block *block;
	uint64_t own_ns = 0;

	for (size_t i = 0;
	     (block = blocks_recent(emitter->blocks, i)) && block->to_mono_ns > from_mono_ns; i++) {
		const struct suspect *owner =
			block->worker == workers_reader(app) ? owner_of(emitter, block) : NULL;

		if (owner && suspect_is(owner, app))
			own_ns += overlap_ns(block->from_mono_ns, block->to_mono_ns, from_mono_ns,
					     to_mono_ns);
	}
	return 10 * own_ns > 9 * (to_mono_ns - from_mono_ns);
}
