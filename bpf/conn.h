/*
 * The functions that one BPF file calls in another. They are global, so the verifier checks each
 * only once. A global function may take only numbers and pointers that it tests for NULL, and must
 * return a number. Where the kernel allows no pointers, the loader makes those that take one
 * static; a function that reads its caller's stack must then call hide_from_verifier() first.
 */
#pragma once

#include "bpf/task.h"

/* conn.bpf.c: which sockets are traced, and who holds them. */

enum found {
	FOUND_ESTABLISHING,
	FOUND_AT_ACCEPT,
	FOUND_IN_USE
};

int conn_add_server(__u64 sk, __u32 found, __u32 just_read);
int conn_announce_server(__u64 sk, __u32 found);

/*
 * Traces an accepted socket if it is on a traced port or comes from a traced proxy. It is two
 * calls, because a chain of calls has 512 bytes of stack, and Linux 6.1 rounds each frame up to 32.
 */
static __always_inline bool conn_adopt_server(__u64 sk, enum found found, __u32 just_read)
{
	return conn_add_server(sk, found, just_read) && conn_announce_server(sk, found);
}

/* Traces a traced proxy's socket. `address` is connect's argument, or 0 if already connected. */
int conn_adopt_client(__u64 sk, __u64 address, __u32 address_length);
int conn_established(__u64 sk, struct conn *conn);
/* Keeps the other end of an upstream socket from being traced for its sake. */
int conn_unlink(__u64 sk, bool is_unix);
/* Starts stamping the packets that come to an upstream socket. */
int conn_watch(__u64 sk, struct conn *conn);
/* Describes the socket and its owner if that is due. Call it before any event of a use of it. */
int conn_touch(__u64 sk, struct conn *conn, bool accepted);

/* Spares most uses of a socket that call. */
static __always_inline void conn_use(__u64 sk, struct conn *conn)
{
	struct kernel_shared *page = shared_page();

	if (!conn->described || conn->tgid != current_tgid() ||
	    (page && page->hints[conn->id % HINT_SLOTS].describe))
		conn_touch(sk, conn, false);
}

/* Stops stamping the connection's packets. */
int conn_unwatch(struct conn *conn);
int conn_forget(__u64 sk, struct conn *conn, __u16 flags);

/* Some of the connection's bytes have gone by unseen. */
static __always_inline void conn_lose_place(struct conn *conn)
{
	conn->losses++;
	conn->ahead = 0;
	conn->bodies.framing = FRAMING_UNKNOWN;
}

/* process.bpf.c */

int process_describe(struct conn *conn, bool accepted, __u64 tenant);
/* Puts the current process on the traced path. */
int process_enlist(bool is_edge, bool is_proxy);
int process_listens(__u64 sk);

/* sniff.bpf.c */

/* Sets a connection's `content` by the first bytes of its requests' direction. */
int sniff_content(struct conn *conn, const struct buffer *buffer, __u64 count);

/* bytes.bpf.c: the copies of a connection's bytes. */

struct transfer {
	struct io_event event; /* the caller sets its time, thread, times and EVENT_DECRYPTED */
	struct buffer buffer;
};

/* The bytes that a recvmmsg or a sendmmsg moved, given the number of messages that it returned. */
int bytes_in_messages(__u64 address, __u32 count);
int bytes_read(struct conn *conn, struct transfer *transfer, __u32 count);
int bytes_write_begin(struct conn *conn, struct transfer *transfer);
/* `result` is the count written, or -errno. */
int bytes_write_end(struct conn *conn, struct transfer *transfer, long result);

/* tls.bpf.c */

/*
 * Tells the TLS probes that the thread used a socket. `conn` is NULL for an untraced one. `sp` is
 * the stack pointer, or 0 in Go.
 */
int tls_socket_used(struct tls_state *tls, __u64 sk, struct conn *conn, bool is_read, __u64 sp);

/* openssl.bpf.c */

/* Ends a TLS_HANDSHAKE_BEGIN if the thread, now at this stack and frame pointer, has left it. */
int openssl_check_return(struct tls_state *tls, __u64 sp, __u64 frame);

/* sched.bpf.c */

/* Counts the thread's undecided sleeps as downstream or blocked, and gives its totals. */
int sched_stamp(struct thread *thread, struct thread_times *times);
/* Notes that the thread used an untraced socket or, if `sk` is 0, some other file. */
int sched_file_used(struct thread *thread, __u64 sk, __u32 call);
int sched_find_return(struct thread *thread);
int sched_tell(struct thread *thread, __u64 tgid_and_tid, __u32 wait, __u64 sk);

/* For the current thread, whose wake-up or return to the CPU the kernel may not have reported. */
static __always_inline void sched_catch_up(struct thread *thread)
{
	if (thread->state != THREAD_RUNNING)
		sched_find_return(thread);
}

/* wire.bpf.c: for the connections of which has_wire() holds. */

static __always_inline bool has_wire(const struct conn *conn)
{
	return conn->side == SIDE_EDGE && !conn->is_multipath;
}

int wire_tell(__u64 sk, __u32 news, __u64 age_ns);
/* Tells of new retransmissions, and of the end of a wait for room. */
int wire_update(__u64 sk, bool is_write);
/* Does that too, and returns EVENT_HOLE and EVENT_UNHEARD as they apply. Takes any socket. */
int wire_state(__u64 sk);

/* worker.bpf.c */

int worker_tell(__u64 tgid_and_tid, __u32 news, __u32 count);
/* Tells how many workers, none newer than this time, wait on the listener that `sk` came from. */
int worker_count_idle(__u64 sk, __u64 since_mono_ns);

/*
 * The goroutine in a Go program, else the thread id. Go is recognised by its goroutine register,
 * which points at the bounds of the stack in use; that stack's size is a power of two.
 */
static __always_inline __u64 thread_id(struct thread *thread, struct pt_regs *regs)
{
	if (!thread->knows_runtime) {
		__u64 stack[2] = {}, sp = regs->sp;

		bpf_probe_read_user(stack, sizeof(stack), (void *)GOROUTINE(regs));
		__u64 size = stack[1] - stack[0];

		thread->is_go = stack[0] <= sp && sp < stack[1] && size >= 2048 &&
				size <= 1 << 30 && !(size & (size - 1));
		thread->knows_runtime = true;
	}
	return thread->is_go ? GOROUTINE(regs) : current_tid();
}
