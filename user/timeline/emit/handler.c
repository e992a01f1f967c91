#include "timeline/emit/handler.h"

#include "timeline/emit/address.h"

/* The scheduler's totals may be out by this much before the split is given up as wrong. */
#define SPLIT_ERROR_US 2000

struct split {
	const struct stamp *from; /* the thread's totals at each end */
	struct stamp to;
	const struct wait_event *downstream; /* its longest wait on another socket, or NULL */
};

/* A segment that was cut has totals only if the thread was asleep then. Adds the sleep so far. */
static bool end_in_sleep(struct split *split, const struct waits *waits, uint64_t end_mono_ns)
{
	if (!waits || waits->latest.head.mono_ns > end_mono_ns || waits->woke_mono_ns < end_mono_ns)
		return false;
	const struct wait_event *sleep = &waits->latest;
	uint32_t slept_us = (end_mono_ns - sleep->head.mono_ns) / 1000;
	uint32_t waited_us = sleep->times.downstream_us - split->from->times.downstream_us;

	split->to = (struct stamp){end_mono_ns, sleep->thread, sleep->times};
	if (sleep->wait != WAIT_ON_SOCKET) {
		split->to.times.blocked_us += slept_us;
		return true;
	}
	split->to.times.downstream_us += slept_us;
	if (!split->downstream || slept_us > waited_us)
		split->downstream = sleep;
	return true;
}

/* The scheduler's totals cover the thread's time off the CPU. The rest was on it. */
static bool divide(const struct draft *draft, const struct split *split,
		   const struct handler_segment *segment, int64_t parts_us[HANDLER_PART_COUNT])
{
	const struct thread_times *from = &split->from->times, *to = &split->to.times;
	uint64_t from_mono_ns = segment->from_mono_ns;
	int64_t *most = &parts_us[HANDLER_RUNQUEUE];

	parts_us[HANDLER_RUNQUEUE] = (uint32_t)(to->runqueue_us - from->runqueue_us);
	parts_us[HANDLER_DOWNSTREAM] = (uint32_t)(to->downstream_us - from->downstream_us);
	parts_us[HANDLER_BLOCKED] = (uint32_t)(to->blocked_us - from->blocked_us);

	/* Until the segment began, the thread was waiting for the rest of the upload. */
	parts_us[HANDLER_BLOCKED] -=
		draft_between_us(draft, earlier(split->from->mono_ns, from_mono_ns), from_mono_ns);
	parts_us[HANDLER_BLOCKED] -= segment->download_us;
	if (parts_us[HANDLER_BLOCKED] < -SPLIT_ERROR_US)
		return false;
	if (parts_us[HANDLER_BLOCKED] < 0)
		parts_us[HANDLER_BLOCKED] = 0;

	parts_us[HANDLER_CPU] = draft->callback->segment_us[SEGMENT_HANDLER];
	for (int part = HANDLER_RUNQUEUE; part < HANDLER_PART_COUNT; part++) {
		parts_us[HANDLER_CPU] -= parts_us[part];
		if (parts_us[part] > *most)
			most = &parts_us[part];
	}
	if (parts_us[HANDLER_CPU] < -SPLIT_ERROR_US || *most + parts_us[HANDLER_CPU] < 0)
		return false;
	if (parts_us[HANDLER_CPU] < 0) {
		*most += parts_us[HANDLER_CPU];
		parts_us[HANDLER_CPU] = 0;
	}
	return true;
}

void handler_fill(const struct draft *draft, const struct app_request *app,
		  const struct handler_segment *segment)
{
	const struct exchange *exchange = &app->exchange;
	const struct waits *waits = app->waits;
	struct callback *callback = draft->callback;
	int64_t parts_us[HANDLER_PART_COUNT];
	struct split split = {
		.from = app->entry.mono_ns ? &app->entry : &exchange->request.began,
		.to = exchange->answer.latest,
		.downstream = waits && waits->longest.head.mono_ns ? &waits->longest : NULL,
	};
	bool has_end = segment->is_cut ? end_in_sleep(&split, waits, segment->to_mono_ns)
				       : exchange->result == HOP_ANSWERED;

	if (!has_end || app->is_shared || exchange->process->is_go ||
	    split.from->thread != split.to.thread || app->thread != split.to.thread ||
	    !divide(draft, &split, segment, parts_us))
		return;
	memcpy(callback->handler_us, parts_us, sizeof(parts_us));
	if (split.downstream && parts_us[HANDLER_DOWNSTREAM] > 0)
		address_format(callback->downstream_peer, &split.downstream->server,
			       split.downstream->path);
}
