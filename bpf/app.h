/*
 * The processes whose every thread is watched, since one that has touched no traced socket may be
 * the one that halts the others. The scheduler's programs call the functions here, which take a
 * task by its address.
 */
#pragma once

#include "bpf/app_events.h"
#include "bpf/descriptor.h"
#include "bpf/ring.h"
#include "bpf/task.h"

#define TASK(task, ...) READ_AS(task_struct, task, __VA_ARGS__)

struct app {
	__u64 cgroups;	    /* its struct css_set as last told, or 0 if it is due to be told */
	__u64 stopped_task; /* the thread that showed the stop, which will also show its end */
	__u64 listener;	    /* the struct file that it last told of */
	__u32 references;   /* to that, as told */
	__u32 starters;	    /* its threads that child.bpf.c has an entry for */
	__u8 stop;
	bool has_served, is_go, has_event_loop, has_safepoints, was_throttled;
};

MAP(apps, BPF_MAP_TYPE_HASH, __u32, struct app, 1024);

static __always_inline struct app *app_of(__u32 tgid)
{
	return task_find(&apps, tgid);
}

static __always_inline void app_event_end(struct app_event *event, __u32 tgid, enum app_news news)
{
	event->tgid = tgid;
	event->news = news;
	ring_end(&event->head);
}

/* As file_of(), for any task. */
static __always_inline struct file *file_in(__u64 task, __u32 fd)
{
	struct fdtable *table = TASK(task, files, fdt);

	if (fd >= BPF_CORE_READ(table, max_fds))
		return NULL;
	return (struct file *)peek((__u64)(BPF_CORE_READ(table, fd) + fd));
}

/* The descriptors that lead to a file, and the system calls that are using it. */
static __always_inline __u32 references_to(struct file *file)
{
	if (bpf_core_field_exists(file->f_count))
		return BPF_CORE_READ(file, f_count.counter);
	return BPF_CORE_READ((struct file___counted *)file, f_ref.refcnt.counter) + 1;
}

/* app.bpf.c */

/* Watches the current process, which holds a traced socket and is no proxy. */
int app_serves(bool is_go);
/* Watches a process that has a listener. Returns false if it has none. */
int app_consider(__u64 task);
int app_describe(__u64 task);
int app_tell_stall(__u32 tgid, __u32 news, __u64 from_mono_ns, __u64 to_mono_ns);

/* stop.bpf.c */

/* For a task that may be stopped or frozen. Its process need not be watched. */
int stop_begin(__u64 task);
/* For a task of a stopped app that shows signs of life. */
int stop_review(__u64 task);

/* throttle.bpf.c: a thread begins, or has ended, a wait for a CPU. */

int throttle_wait_begins(__u64 task);
int throttle_wait_ends(__u32 tgid, __u32 tid);

/* safepoint.bpf.c */

enum move {
	MOVE_WAKES,
	MOVE_ARRIVES,
	MOVE_LEAVES, /* the CPU, with work left to do */
	MOVE_SLEEPS,
};

/* The first 8 bytes of the names that HotSpot gives to the threads that work at a safepoint. */
#define NAME_VM_THREAD 0x6165726854204d56ULL /* "VM Thread" */
#define NAME_GC_THREAD 0x6165726854204347ULL /* "GC Thread#n" */

/* `ran_ns` is how long a task that leaves the CPU has been on it, by the scheduler's count. */
int safepoint_note(__u64 tgid_and_tid, __u32 move, __u64 name, __u64 ran_ns);
int safepoint_forget(__u32 tgid);

/* child.bpf.c */

/* `regs` is where the current task's registers are saved, or 0. */
int child_parent_sleeps(__u64 regs);
int child_parent_wakes(__u32 tgid, __u64 thread);
int child_forked(__u64 task, __u64 regs);
int child_changes(__u64 task, __u32 news);

/* Where a task's registers are saved, or 0. Before Linux 5.15 only a serving thread's are known. */
static __always_inline __u64 regs_of(struct task_struct *task)
{
	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs)) {
		long regs = bpf_task_pt_regs(task);
		__u64 address = 0;

		bpf_probe_read_kernel(&address, sizeof(address), &regs);
		return address;
	}
	struct thread *thread = thread_of(task->pid);

	return thread ? thread->regs : 0;
}
