/*
 * The state of threads and processes. It is in hash tables, cleared at exit, because task storage
 * lets a failed fork corrupt kernel memory before Linux 6.1.184 and 6.12.97.
 */
#pragma once

#include "bpf/state.h"

/* How many thread and process entries fall on each slot. A 0 spares most tasks a map lookup. */
#define TASK_SLOTS 16384
extern __u32 task_counts[TASK_SLOTS];

/* A recent kernel turns bpf_get_current_task_btf into a load. See descriptor.h for PLAIN_LOADS. */
static __always_inline __u32 current_tgid(void)
{
#ifdef PLAIN_LOADS
	return bpf_get_current_task_btf()->tgid;
#else
	return bpf_get_current_pid_tgid() >> 32;
#endif
}

static __always_inline __u32 current_tid(void)
{
#ifdef PLAIN_LOADS
	return bpf_get_current_task_btf()->pid;
#else
	return bpf_get_current_pid_tgid();
#endif
}

static __always_inline void *task_find(void *table, __u32 id)
{
	return task_counts[id % TASK_SLOTS] ? bpf_map_lookup_elem(table, &id) : NULL;
}

static __always_inline void *task_make(void *table, __u32 id)
{
	static const struct thread zeros;
	void *entry = task_find(table, id);

	if (entry)
		return entry;
	if (!bpf_map_update_elem(table, &id, &zeros, BPF_NOEXIST))
		ATOMIC_ADD(task_counts[id % TASK_SLOTS], 1);
	return bpf_map_lookup_elem(table, &id);
}

static __always_inline void task_forget(void *table, __u32 id)
{
	if (task_counts[id % TASK_SLOTS] && !bpf_map_delete_elem(table, &id))
		ATOMIC_ADD(task_counts[id % TASK_SLOTS], -1);
}

static __always_inline struct thread *thread_of(__u32 tid)
{
	return task_find(&threads, tid);
}

/* For a thread that uses a traced socket. If the table is full, that use is counted as lost. */
static __always_inline struct thread *thread_make(void)
{
	struct thread *thread = task_make(&threads, current_tid());

	if (!thread)
		count_lost_event();
	return thread;
}

/* NULL unless the process, or one that it was forked from, has held a traced socket. */
static __always_inline struct process *current_process(void)
{
	return task_find(&processes, current_tgid());
}
