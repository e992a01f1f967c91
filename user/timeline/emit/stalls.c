#include "timeline/emit/stalls.h"

#include <sys/param.h>

#define STALL_MIN_US 1000
#define SPANS_KEPT 256

/* Times in which something held, latest first. They do not overlap. */
struct cover {
	struct piece {
		uint64_t from_mono_ns, to_mono_ns;
		uint32_t kind;
	} pieces[SPANS_KEPT];
	size_t count;
};

/* The time that a cover has in each part of a stay. */
struct tally {
	uint64_t total_ns, handler_ns, queued_ns;
	uint64_t kind_ns[PAUSE_COUNT];
};

struct question {
	const struct apps *apps;
	const struct history *history;
	const struct course *course;
	const struct pool *pool;
};

/*
 * Stretches must come latest end first. Returns false if the cover is full, and then moves the
 * window's end back to where the next cover must go on.
 */
static bool add_piece(struct cover *cover, const struct stretch *stretch, uint64_t from_mono_ns,
		      uint64_t *until_mono_ns)
{
	struct piece piece = {later(stretch->from_mono_ns, from_mono_ns),
			      earlier(stretch->to_mono_ns, *until_mono_ns), stretch->kind};

	if (piece.from_mono_ns < piece.to_mono_ns) {
		cover->pieces[cover->count++] = piece;
		*until_mono_ns = piece.from_mono_ns;
	}
	return cover->count < SPANS_KEPT;
}

/* One process's stalls in a window. Returns the time back to which the cover is complete. */
static uint64_t find_cover(const struct question *question, const struct app *app,
			   uint64_t from_mono_ns, uint64_t to_mono_ns, struct cover *cover)
{
	const struct stretch *stretch;

	cover->count = 0;
	if (question->history == &question->apps->pauses) {
		struct stretch open = apps_open_stop(question->apps, app);

		add_piece(cover, &open, from_mono_ns, &to_mono_ns);
	}
	for (size_t age = 0;
	     (stretch = history_at(question->history, age)) && stretch->to_mono_ns > from_mono_ns;
	     age++)
		if (stretch->tgid == app->tgid &&
		    !add_piece(cover, stretch, from_mono_ns, &to_mono_ns))
			return to_mono_ns;
	return from_mono_ns;
}

/* Leaves in `cover` the times that the other has too. */
static void intersect(struct cover *cover, const struct cover *other)
{
	const struct piece *a = cover->pieces, *b = other->pieces;
	struct cover both;

	both.count = 0;
	while (a < cover->pieces + cover->count && b < other->pieces + other->count &&
	       both.count < SPANS_KEPT) {
		struct piece piece = {later(a->from_mono_ns, b->from_mono_ns),
				      earlier(a->to_mono_ns, b->to_mono_ns), a->kind};

		if (piece.from_mono_ns < piece.to_mono_ns)
			both.pieces[both.count++] = piece;
		if (a->from_mono_ns > b->from_mono_ns)
			a++;
		else
			b++;
	}
	cover->count = both.count;
	memcpy(cover->pieces, both.pieces, both.count * sizeof(struct piece));
}

static void count_piece(const struct course *course, const struct piece *piece, struct tally *tally)
{
	const struct stay *stay = &course->stay;

	for (const struct stay_part *part = stay->parts; part < stay->parts + stay->count; part++) {
		uint64_t ns = overlap_ns(piece->from_mono_ns, piece->to_mono_ns, part->from_mono_ns,
					 part->to_mono_ns);

		tally->total_ns += ns;
		tally->kind_ns[piece->kind] += ns;
		if (part->segment == SEGMENT_HANDLER)
			tally->handler_ns += ns;
	}
	tally->queued_ns += overlap_ns(piece->from_mono_ns, piece->to_mono_ns,
				       course->queued.from_mono_ns, course->queued.to_mono_ns);
}

/* Counts the times in which every process of the pool was stalled. */
static struct tally measure(const struct question *question)
{
	const struct stay *stay = &question->course->stay;
	const struct pool *pool = question->pool;
	uint64_t from_mono_ns = stay->parts[0].from_mono_ns;
	uint64_t to_mono_ns = stay->parts[stay->count - 1].to_mono_ns;
	struct cover cover, other;
	struct tally tally = {0};

	while (from_mono_ns < to_mono_ns) {
		uint64_t done_mono_ns =
			find_cover(question, pool->members[0], from_mono_ns, to_mono_ns, &cover);

		for (size_t i = 1; i < pool->count && cover.count; i++) {
			done_mono_ns = find_cover(question, pool->members[i], done_mono_ns,
						  to_mono_ns, &other);
			intersect(&cover, &other);
		}
		for (size_t i = 0; i < cover.count; i++)
			count_piece(question->course, &cover.pieces[i], &tally);
		to_mono_ns = done_mono_ns;
	}
	return tally;
}

/* The process that took the callback, or else all that could have. */
static void find_pool(const struct apps *apps, const struct course *course, struct pool *pool)
{
	const struct conn *queue = course->queued.conn;
	const struct process *taker = course->app ? course->app->exchange.process : NULL;

	pool->count = 0;
	if (!taker && queue && queue->side != SIDE_UPSTREAM)
		taker = queue->process;
	if (taker && taker->tgid) {
		pool->members[0] = apps_find(apps, taker->tgid);
		pool->count = pool->members[0] != NULL;
	} else if (queue) {
		apps_find_pool(apps, queue, course->queued.to_mono_ns, pool);
	}
}

static int64_t known_us(int64_t us)
{
	return MAX(us, 0);
}

static void fill_pause(const struct course *course, const struct tally *tally,
		       struct callback *callback)
{
	const struct queue_wait *queued = &course->queued;

	callback->paused_us = (int64_t)(tally->total_ns / 1000);
	for (enum pause kind = PAUSE_NULL; kind < PAUSE_COUNT; kind++)
		if (tally->kind_ns[kind] > tally->kind_ns[callback->paused_by])
			callback->paused_by = kind;
	if (tally->queued_ns > (queued->to_mono_ns - queued->from_mono_ns) / 2)
		callback->idle_workers = NUMBER_NULL;
	if (callback->paused_us * 2 >
	    (int64_t)((queued->to_mono_ns - queued->from_mono_ns) / 1000) +
		    known_us(callback->held_us)) {
		callback->held_by[0] = '\0';
		callback->held_us = NUMBER_NULL;
	}
}

/*
 * The most that a quota can have cost the handler. A thread that has a request to itself loses only
 * its waits for a CPU. Behind an event loop any thread may be doing the work, except while a call
 * or a child is awaited.
 */
static int64_t throttle_limit_us(const struct app *app, const struct callback *callback)
{
	int64_t waited_us =
		MAX(known_us(callback->downstream_us), callback->handler_us[HANDLER_DOWNSTREAM]) +
		known_us(callback->child_us);
	int64_t queued_us = callback->handler_us[HANDLER_RUNQUEUE];

	if (queued_us != NUMBER_NULL && !app->has_event_loop)
		return queued_us;
	return MAX(known_us(callback->segment_us[SEGMENT_HANDLER]) - waited_us,
		   known_us(queued_us));
}

void stalls_fill(const struct apps *apps, const struct course *course, struct callback *callback)
{
	struct pool pool;

	if (!course->stay.count)
		return;
	find_pool(apps, course, &pool);
	if (!pool.count)
		return;
	struct tally paused = measure(&(struct question){apps, &apps->pauses, course, &pool});
	struct tally throttled = measure(&(struct question){apps, &apps->throttles, course, &pool});
	int64_t throttled_us = (int64_t)((throttled.total_ns - throttled.handler_ns) / 1000) +
			       MIN((int64_t)(throttled.handler_ns / 1000),
				   throttle_limit_us(pool.members[0], callback));

	if (paused.total_ns / 1000 >= STALL_MIN_US)
		fill_pause(course, &paused, callback);
	if (throttled_us >= STALL_MIN_US)
		callback->throttled_us = throttled_us;
}

struct stretch stalls_find_stop(const struct apps *apps, const struct course *course)
{
	struct stretch latest = {0};
	struct pool pool;

	find_pool(apps, course, &pool);
	for (size_t i = 0; i < pool.count; i++) {
		struct stretch stop = apps_open_stop(apps, pool.members[i]);

		if (!stop.kind)
			return stop;
		if (stop.from_mono_ns > latest.from_mono_ns)
			latest = stop;
	}
	return latest;
}
