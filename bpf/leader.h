/* A process, by the first of its threads. */
#pragma once

#include "bpf/state.h"

#define PID_LEVELS_MAX 8

static __always_inline struct task_struct *current_leader(void)
{
	return READ_AS(task_struct, bpf_get_current_task(), group_leader);
}

/* 0 for a process that hooklag's pid namespace does not hold. */
static __always_inline __u32 visible_pid(struct task_struct *leader)
{
	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	__u32 deepest = BPF_CORE_READ(pid, level);
	char *numbers = (char *)pid + bpf_core_field_offset(pid->numbers);

	for (__u32 level = 0; level < PID_LEVELS_MAX && level <= deepest; level++) {
		struct upid *number = (void *)(numbers + level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pidns_inode)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}
