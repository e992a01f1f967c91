/* Tells when a whole process is stopped by a signal or a debugger, or is frozen with its cgroup. */
#include "bpf/app.h"

#define TRACED_THREADS_MAX 1024
#define REJECTED_SLOTS 64
#define REJECTED_NS 1000000000

/* Stopped processes that have no listener. This spares each further thread the search for one. */
static struct {
	__u64 mono_ns;
	__u32 tgid;
} rejected[REJECTED_SLOTS];

/* Returns an enum stop. */
__noinline int stop_of(__u64 task)
{
	__u32 state = bpf_core_field_exists(struct task_struct, __state)
			      ? TASK(task, __state)
			      : READ_AS(task_struct___old, task, state);

	if (state & TASK_STOPPED)
		return STOP_SIGNAL;
	if (state & TASK_TRACED)
		return STOP_TRACER;
	if (state & TASK_FROZEN || (state == TASK_UNINTERRUPTIBLE && TASK(task, flags) & PF_FROZEN))
		return STOP_FREEZER_V1;
	return TASK(task, jobctl) & JOBCTL_TRAP_FREEZE ? STOP_FREEZER_V2 : STOP_NONE;
}

/* A signal or a freezer takes every thread, but a debugger holds each by itself. */
__noinline int stop_holds_all(__u64 task)
{
	__u64 head = (__u64)TASK(task, signal) +
		     bpf_core_field_offset(struct signal_struct, thread_head);
	__u64 node = head;

	for (int i = 0; i < TRACED_THREADS_MAX; i++) {
		node = peek(node);
		if (node == head)
			return true;
		if (!stop_of(node - bpf_core_field_offset(struct task_struct, thread_node)))
			break;
	}
	return false;
}

/* An app behind a proxy is unknown until it accepts, which it cannot do once it has stopped. */
static __always_inline struct app *adopt(__u64 task, __u32 tgid)
{
	__u32 slot = tgid % REJECTED_SLOTS;
	__u64 mono_ns = now_mono_ns();

	if (rejected[slot].tgid == tgid && mono_ns - rejected[slot].mono_ns < REJECTED_NS)
		return NULL;
	if (app_consider(task))
		return app_of(tgid);
	rejected[slot].tgid = tgid;
	rejected[slot].mono_ns = mono_ns;
	return NULL;
}

__noinline int stop_begin(__u64 task)
{
	__u32 tgid = TASK(task, tgid), stop = stop_of(task);
	struct app *app = app_of(tgid);

	/* A thread that was still in accept as the first one stopped was counted as a descriptor.
	 */
	if (app && app->stop && app->listener &&
	    references_to((struct file *)app->listener) < app->references)
		app_describe(task);
	if (!stop || (app && app->stop) || (stop == STOP_TRACER && !stop_holds_all(task)))
		return 0;
	if (!app)
		app = adopt(task, tgid);
	if (!app)
		return 0;
	app->stopped_task = task;
	app->stop = stop;
	/* Under strace a process stops at every system call. */
	if (stop != STOP_TRACER || !app->cgroups)
		app_describe(task);
	app_tell_stall(tgid, APP_STOPS, 0, 0);
	return 0;
}

__noinline int stop_review(__u64 task)
{
	__u32 tgid = TASK(task, tgid);
	struct app *app = app_of(tgid);

	/* Other threads must run once more in order to stop, so their moves prove nothing. */
	if (!app || !app->stop || stop_of(app->stop == STOP_TRACER ? task : app->stopped_task))
		return 0;
	app_tell_stall(tgid, APP_RESUMES, 0, 0);
	app->stop = STOP_NONE;
	return 0;
}
