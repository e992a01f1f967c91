#include "timeline/join/threads.h"

#include "timeline/emit/blocks.h"
#include "timeline/emit/mark.h"
#include "timeline/model/lifetime.h"

static struct app_request **bucket_of(struct joiner *joiner, uint64_t tgid, uint64_t thread)
{
	return &joiner->threads[((thread ^ tgid << 32) * 0x9e3779b97f4a7c15 >> 40) %
				THREAD_BUCKETS];
}

struct app_request *threads_next(struct joiner *joiner, uint64_t tgid, uint64_t thread,
				 const struct app_request *after)
{
	struct app_request *app = after ? after->thread_next : *bucket_of(joiner, tgid, thread);

	while (app && (app->thread != thread || app->exchange.process->tgid != tgid))
		app = app->thread_next;
	return app;
}

static void leave_worker(struct joiner *joiner, struct app_request *app)
{
	blocks_note_end(joiner->emitter, app);
	workers_leave(joiner->emitter->workers, app, joiner->model->now_mono_ns);
}

void threads_forget(struct joiner *joiner, struct app_request *app)
{
	leave_worker(joiner, app);
	if (!app->is_on_thread)
		return;
	DL_DELETE2(*bucket_of(joiner, app->exchange.process->tgid, app->thread), app, thread_prev,
		   thread_next);
	app->is_on_thread = false;
	lifetime_review(joiner->model, &app->exchange);
}

static bool has_packed_request(const struct joiner *joiner, uint64_t tgid, uint64_t thread)
{
	return workers_absences(joiner->emitter->workers, tgid, thread) ||
	       shelf_find(&joiner->model->shelf, shelf_thread_key(tgid, thread));
}

void threads_add(struct joiner *joiner, struct app_request *app)
{
	uint64_t tgid = app->exchange.process->tgid;
	struct app_request *other;

	/* An ended request whose probes never fired would make every later firing ambiguous. */
	while ((other = threads_next(joiner, tgid, app->thread, NULL)) && other->exchange.result)
		threads_forget(joiner, other);
	/* If the thread has more open requests than this one, they are all marked already. */
	if (other)
		other->is_shared = true;
	app->is_shared |= other || has_packed_request(joiner, tgid, app->thread);
	DL_APPEND2(*bucket_of(joiner, tgid, app->thread), app, thread_prev, thread_next);
	app->is_on_thread = true;
	workers_enter(joiner->emitter->workers, app);
	mark_write_missing(joiner->emitter, &app->exchange);
}

void threads_set_aside(struct joiner *joiner, struct app_request *app)
{
	if (!app->is_on_thread)
		return;
	DL_DELETE2(*bucket_of(joiner, app->exchange.process->tgid, app->thread), app, thread_prev,
		   thread_next);
	app->thread_prev = app->thread_next = NULL;
	app->exchange.process->packed_unanswered += !app->exchange.answer.status;
	workers_set_aside(joiner->emitter->workers, app);
}

void threads_take_back(struct joiner *joiner, struct app_request *app)
{
	if (!app->is_on_thread)
		return;
	DL_APPEND2(*bucket_of(joiner, app->exchange.process->tgid, app->thread), app, thread_prev,
		   thread_next);
	app->exchange.process->packed_unanswered -= !app->exchange.answer.status;
	workers_take_back(joiner->emitter->workers, app);
}

/* A thread's ended requests come before its open ones, so threads_add need not pass those. */
static void keep_ended(struct joiner *joiner, struct app_request *app)
{
	struct app_request **bucket = bucket_of(joiner, app->exchange.process->tgid, app->thread);

	leave_worker(joiner, app);
	if (!app->is_on_thread)
		return;
	DL_DELETE2(*bucket, app, thread_prev, thread_next);
	DL_PREPEND2(*bucket, app, thread_prev, thread_next);
}

/* A request may move to a thread that has read another, as a virtual thread does. */
static void share_answering_thread(struct joiner *joiner, const struct app_request *app)
{
	uint64_t thread = app->exchange.answer.latest.thread;
	struct app_request *other = NULL;

	if (!thread || thread == app->thread)
		return;
	do
		other = threads_next(joiner, app->exchange.process->tgid, thread, other);
	while (other && other->exchange.result);
	if (other && other->exchange.request.began.mono_ns < app->exchange.answer.latest.mono_ns)
		other->is_shared = true;
}

void threads_end(struct joiner *joiner, struct app_request *app)
{
	const struct timeline_options *options = &joiner->model->options;
	const uint64_t *fired_mono_ns = app->exchange.firings.mono_ns;

	share_answering_thread(joiner, app);
	if ((options->has_done_probe && !fired_mono_ns[PROBE_DONE]) ||
	    (options->has_visible_probe && !fired_mono_ns[PROBE_VISIBLE]))
		keep_ended(joiner, app);
	else
		threads_forget(joiner, app);
}

static void note_sleep(struct app_request *app, const struct wait_event *event)
{
	app->waits->last = *event;
	app->waits->last_woke_mono_ns = NEVER;
	/* Once the peer has left, the record needs no later sleep. */
	if (!app->exchange.conn->left_mono_ns) {
		app->waits->latest = *event;
		app->waits->woke_mono_ns = NEVER;
	}
}

void threads_wait(struct joiner *joiner, const struct wait_event *event)
{
	struct app_request *app = NULL;

	while ((app = threads_next(joiner, event->tgid, event->thread, app))) {
		if (app->exchange.result)
			continue;
		if (app->is_shared)
			return;
		struct waits *waits = lifetime_waits(app);

		lifetime_review(joiner->model, &app->exchange);
		if (event->wait == WAIT_WAS_LONGEST) {
			waits->longest = *event;
		} else if (event->wait == WAIT_WAS_FOR_THREAD) {
			waits->handed_back_mono_ns = event->head.mono_ns;
		} else if (event->wait == WAIT_IS_OVER) {
			waits->woke_mono_ns = waits->last_woke_mono_ns = event->head.mono_ns;
		} else {
			note_sleep(app, event);
		}
	}
}
