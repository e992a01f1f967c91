#include "timeline/emit/held.h"

#include "timeline/emit/queue.h"
#include "timeline/emit/turns.h"

#define WORTH_NAMING_NS (5 * MS_NS)

/* The jobs that a pool's thread finished while this request lay in the pool's queue. */
static void add_jobs_before(const struct workers *workers, const struct app_request *app,
			    uint64_t from_mono_ns, uint64_t to_mono_ns, struct shares *shares)
{
	uint64_t worker = workers_answerer(app);
	const struct job *job;

	for (size_t i = 0; (job = workers_finished(workers, i)) && job->to_mono_ns > from_mono_ns;
	     i++) {
		uint64_t ns =
			overlap_ns(job->from_mono_ns, job->to_mono_ns, from_mono_ns, to_mono_ns);

		if (ns && job->worker == worker)
			shares_add(shares, job->path, ns);
	}
}

static uint64_t find_held_ns(const struct emitter *emitter, const struct app_request *app,
			     const struct handler_segment *handler, struct shares *shares)
{
	uint64_t from_mono_ns = handler->from_mono_ns;

	if (app->freed_mono_ns) {
		uint64_t ns = overlap_ns(0, app->freed_mono_ns, from_mono_ns, handler->to_mono_ns);

		add_jobs_before(emitter->workers, app, from_mono_ns, from_mono_ns + ns, shares);
		shares_add(shares, (struct path){0}, ns - earlier(shares->total_ns, ns));
	} else if (workers_answerer(app) == workers_reader(app)) {
		turns_add_holding(emitter, app, from_mono_ns, handler->to_mono_ns, shares);
	}
	return shares->total_ns;
}

bool held_has_loop_alone(const struct emitter *emitter, const struct course *course)
{
	return course->handler.from_mono_ns && course->app->is_shared &&
	       turns_were_own(emitter, course->app, course->handler.from_mono_ns,
			      course->handler.to_mono_ns);
}

void held_fill(const struct emitter *emitter, const struct course *course,
	       struct callback *callback)
{
	const struct handler_segment *handler = &course->handler;
	uint64_t queued_ns = course->queued.to_mono_ns - course->queued.from_mono_ns;

	if (queued_ns >= WORTH_NAMING_NS)
		queue_explain(emitter, &course->queued, callback);
	if (handler->to_mono_ns - handler->from_mono_ns < WORTH_NAMING_NS ||
	    course->app->exchange.process->is_go)
		return;
	struct shares shares = {0};
	/* The time in which an answer waited for the sender is no part of the segment. */
	uint64_t held_ns = earlier(find_held_ns(emitter, course->app, handler, &shares),
				   1000 * callback->segment_us[SEGMENT_HANDLER]);

	if (held_ns < WORTH_NAMING_NS)
		return;
	callback->held_us = (int64_t)(held_ns / 1000);
	if (held_ns > queued_ns)
		shares_name_largest(&shares, callback->held_by);
}
