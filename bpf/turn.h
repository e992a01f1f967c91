/* The functions of turn.bpf.c, for the current thread. Each takes only numbers. */
#pragma once

#include "bpf/task.h"

/* epoll_wait, epoll_pwait and epoll_pwait2, which take a timeout as their fourth argument. */
#ifdef __TARGET_ARCH_x86
#define IS_EPOLL_IN_MS(number) ((number) == 232 || (number) == 281)
#else
#define IS_EPOLL_IN_MS(number) ((number) == 22)
#endif
#define IS_EPOLL_IN_TIMESPEC(number) ((number) == 441)

/* `epoll` is the descriptor plus 1, or 0 for any other kind of poll. */
int turn_poll_begins(__u32 epoll, __u64 timeout, __u32 is_timespec);
int turn_poll_ends(__u32 epoll);
/* An app has read from, or is about to write to, a traced connection. */
int turn_reads(__u64 conn, __u64 file);
int turn_writes(__u64 conn);
/* It has used any other file. `sk` is 0 unless that is a socket. */
int turn_uses(__u32 fd, __u64 sk, __u32 call);

static __always_inline __u32 epoll_of(struct pt_regs *regs, __u64 number)
{
	__u32 fd = SYSCALL_ARG0(regs);

	return IS_EPOLL_IN_MS(number) || IS_EPOLL_IN_TIMESPEC(number) ? fd + 1 : 0;
}

static __always_inline void turn_on_poll_begin(struct pt_regs *regs, __u64 number)
{
	struct thread *thread = thread_of(current_tid());

	if (thread && thread->is_loop)
		turn_poll_begins(epoll_of(regs, number), SYSCALL_ARG3(regs),
				 IS_EPOLL_IN_TIMESPEC(number));
}

static __always_inline void turn_on_poll_end(struct pt_regs *regs)
{
	struct thread *thread = thread_of(current_tid());

	if (!thread)
		return;
	thread->epoll = epoll_of(regs, SYSCALL_NUMBER(regs));
	if (thread->is_loop)
		turn_poll_ends(thread->epoll);
}

/* A thread that polls, answers and then reads has polled for its handler, and is no loop. */
static __always_inline void turn_on_write(struct thread *thread, const struct conn *conn)
{
	thread->epoll = 0;
	if (thread->is_loop)
		turn_writes(conn->id);
}
