/* role.bpf.c: the role of an Apache, which depends on its modules and may differ by request. */
#pragma once

#include "bpf/task.h"

/*
 * For the current process, which has no proxy's name and has taken up a socket of this side.
 * Returns an enum apache_kind other than APACHE_UNKNOWN: APACHE_APP unless it is an Apache.
 */
int role_decide(__u32 side);

/* The current thread forks. */
int role_note_fork(void);

/* Whether the sockets that the current thread opens now lead upstream. */
static __always_inline bool in_traced_proxy(void)
{
	struct process *process = current_process();

	if (!process || !process->is_either)
		return process && process->is_traced_proxy;
	struct thread *thread = thread_of(current_tid());

	return thread && thread->passes_on;
}
