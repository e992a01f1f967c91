/*
 * calls.bpf.c: the untraced sockets of an app on the traced path. Each function takes only numbers,
 * so that it adds nothing to its caller's stack. `sp` and `goroutine` are the caller's registers.
 */
#pragma once

#include "bpf/task.h"

/* A call's entry in `links` has this id, which no conn has. */
#define CALL_LINK_ID 0

/* `name` is sendto's address; or, for sendmsg and sendmmsg, where the address of that is. */
int calls_write(__u64 sk, __u64 sp, __u64 goroutine, __u64 name, __u32 call);
/* `result` is the count read, or -errno. */
int calls_read(__u64 sk, __u64 sp, __u64 goroutine, long result);
int calls_close(__u64 sk, __u64 goroutine);
/* A TCP socket has entered TCP_SYN_SENT, or has left it for `state`. */
int calls_connect(__u64 sk, __u32 state);
/* The other end of a call's socket has turned up: on a traced port, or in the current process. */
int calls_meet(__u64 sk, bool is_edge);
/* The current process has read from a datagram socket, which may be a resolver's. */
int calls_meet_resolver(__u64 server_sk);

/* Not 0 while the name of a resolver on this host is wanted. */
extern __u64 calls_resolver_client;

static __always_inline bool in_traced_app(void)
{
	struct process *process = current_process();

	return process && !process->is_traced_proxy;
}

static __always_inline void calls_on_write(__u64 sk, struct pt_regs *regs, enum call call)
{
	__u64 second = SYSCALL_ARG1(regs), fifth = C_ARG4(regs);

	barrier_var(second);
	barrier_var(fifth);
	calls_write(sk, regs->sp, GOROUTINE(regs), call == CALL_WRITE ? fifth : second, call);
}
