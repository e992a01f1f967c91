/* Socket system calls. Two programs run in every process on the host, so they leave early. */
#include "bpf/calls.h"
#include "bpf/conn.h"
#include "bpf/descriptor.h"
#include "bpf/listener.h"
#include "bpf/ring.h"
#include "bpf/role.h"
#include "bpf/socket.h"
#include "bpf/turn.h"
#include "bpf/untraced.h"

/* A worker that is away from its connection for this long may have kept a request waiting. */
#define AWAY_NS 5000000

/* A write that sleeps for less has waited for a lock or a page, and not for its peer. */
#define WRITE_WAIT_MIN_NS 1000000

/* What the current system call's descriptor leads to. */
struct use {
	struct file *file;
	__u64 sk;
};

static __always_inline struct use use_of(__u32 fd)
{
	struct file *file = file_of(fd);

	return (struct use){file, sk_of(file)};
}

static __always_inline struct conn *traced_conn(const struct use *use)
{
	struct conn *conn = use->sk ? conn_of(use->sk) : NULL;

	if (!conn)
		return NULL;
	__u32 inode = inode_of(use->file);

	if (!conn->inode)
		conn->inode = inode;
	if (conn->inode == inode && !server_was_refused(&conn->pending))
		return conn;
	if (conn->inode == inode && conn->side == SIDE_UPSTREAM)
		conn_unlink(use->sk, conn->is_unix);
	conn_forget(use->sk, conn, 0);
	return NULL;
}

/* A process leaves the traced path if only a server that has since been refused put it there. */
static __always_inline bool is_on_path(void)
{
	struct process *process = current_process();

	if (!process || !server_was_refused(&process->pending))
		return process;
	task_forget(&processes, current_tgid());
	return false;
}

static __always_inline struct buffer buffer_of(struct pt_regs *regs, enum call call)
{
	struct buffer buffer = {SYSCALL_ARG1(regs), SYSCALL_ARG2(regs), LAYOUT_FLAT};

	if (call == CALL_RECVMSG || call == CALL_SENDMSG) {
		__u64 iov[2] = {}; /* msg_iov and msg_iovlen follow the name and its length */

		bpf_probe_read_user(iov, sizeof(iov), (char *)buffer.address + 16);
		return (struct buffer){iov[0], iov[1], LAYOUT_VECTOR};
	}
	if (call == CALL_SENDFILE || call == CALL_SPLICE)
		buffer.address = 0;
	else if (call == CALL_READV || call == CALL_WRITEV)
		buffer.layout = LAYOUT_VECTOR;
	else if (call == CALL_RECVMMSG || call == CALL_SENDMMSG)
		buffer.layout = LAYOUT_MESSAGES;
	return buffer;
}

static __always_inline long bytes_moved(struct pt_regs *regs, enum call call, long result)
{
	if (result > 0 && (call == CALL_RECVMMSG || call == CALL_SENDMMSG))
		return bytes_in_messages(SYSCALL_ARG1(regs), result);
	return result;
}

/* sendfile and splice bypass the TLS library, so on a TLS connection they imply kernel TLS. */
static __always_inline bool is_kernel_plaintext(const struct conn *conn, enum call call)
{
	return conn->decrypted && (call == CALL_SENDFILE || call == CALL_SPLICE);
}

static __always_inline void tell_tls(struct thread *thread, struct pt_regs *regs, __u64 sk,
				     struct conn *conn, bool is_read)
{
	if (!thread->is_go) {
#ifdef FRAME_POINTER
		__u64 frame = FRAME_POINTER(regs);
#else
		__u64 frame = 0;
#endif
		if (thread->tls.call == TLS_HANDSHAKE_BEGIN)
			openssl_check_return(&thread->tls, regs->sp, frame);
		if (thread->tls.call || thread->tls.last_read_sk || (conn && !conn->session))
			tls_socket_used(&thread->tls, sk, conn, is_read, regs->sp);
		return;
	}
	if (!conn || conn->session || conn->side == SIDE_INNER)
		return;
	struct process_key key = {current_tgid(), GOROUTINE(regs)};
	struct tls_state *tls = bpf_map_lookup_elem(&tls_calls, &key);

	if (tls) {
		tls_socket_used(tls, sk, conn, is_read, 0);
	} else if (is_read && conn->content == CONTENT_CIPHER) {
		struct tls_state fresh = {.last_read_sk = sk};

		bpf_map_update_elem(&tls_calls, &key, &fresh, BPF_ANY);
	}
}

static __always_inline void untraced_use(struct thread *thread, __u64 sk, struct pt_regs *regs,
					 enum call call)
{
	if (!thread)
		return;
	if (sk)
		tell_tls(thread, regs, sk, NULL, call == CALL_READ);
	if (thread->is_loop)
		turn_uses(SYSCALL_ARG0(regs), sk, call);
	if (thread->serving)
		sched_file_used(thread, sk, call);
}

static __always_inline __u64 read_flags(struct pt_regs *regs, enum call call)
{
	__u64 third = SYSCALL_ARG2(regs), fourth = SYSCALL_ARG3(regs);

	/* The compiler would otherwise compute an address in `regs`, which the verifier refuses. */
	barrier_var(third);
	barrier_var(fourth);
	if (call == CALL_RECVMSG)
		return third;
	return call == CALL_RECVFROM || call == CALL_RECVMMSG ? fourth : 0;
}

/* Where the kernel decrypts, a read returns fewer bytes than it took from the wire. */
static __always_inline void advance_seq(__u64 sk, struct conn *conn, long count)
{
	if (conn->session && !conn->is_unix && !conn->is_multipath &&
	    PEEK(inet_connection_sock, sk, icsk_ulp_data))
		conn->read_seq = TCP(sk, copied_seq);
	else
		conn->read_seq += count;
}

/*
 * A worker with a blocking socket serves one connection at a time. If it comes back to that one
 * late, and did not wait for it, the record needs to know whether other workers were idle.
 */
static __always_inline void note_return(struct thread *thread, const struct use *use, __u64 mono_ns)
{
	if (thread->used_sk == use->sk && mono_ns - thread->used_mono_ns > AWAY_NS &&
	    !(PEEK(file, use->file, f_flags) & O_NONBLOCK))
		worker_count_idle(use->sk, thread->used_mono_ns);
	thread->used_sk = use->sk;
	thread->used_mono_ns = mono_ns;
}

static __always_inline void check_wire(__u64 sk, const struct conn *conn, bool is_write)
{
	if (has_wire(conn) && (conn->is_full || (__u32)PEEK(tcp_sock, sk, total_retrans)))
		wire_update(sk, is_write);
}

/* A datagram may be a resolver's, for calls.bpf.c, so only streams are marked. */
static __always_inline bool adopt_at_read(const struct use *use, long count)
{
	__u64 *slot = untraced_slot(use->sk), mark = untraced_mark(inode_of(use->file));

	if (*slot == mark)
		return false;
	if (conn_adopt_server(use->sk, FOUND_IN_USE, count))
		return true;
	if ((__u16)PEEK(sock, use->sk, sk_type) == SOCK_STREAM &&
	    !is_traced_port(PEEK(sock_common, use->sk, skc_num)))
		*slot = mark;
	return false;
}

static __always_inline void on_read(struct thread *thread, struct pt_regs *regs, enum call call,
				    long result)
{
	struct use use = use_of(SYSCALL_ARG0(regs));

	if (!use.sk) {
		untraced_use(thread, 0, regs, CALL_READ);
		return;
	}
	__u64 flags = read_flags(regs, call);
	long count = bytes_moved(regs, call, result);
	bool took = count > 0 && !(flags & (MSG_PEEK | MSG_OOB | MSG_ERRQUEUE));
	struct conn *conn = traced_conn(&use);

	if (!conn && took && adopt_at_read(&use, count))
		conn = traced_conn(&use);
	if (!conn) {
		if (in_traced_app() && !(flags & MSG_ERRQUEUE))
			calls_read(use.sk, regs->sp, GOROUTINE(regs), count);
		untraced_use(thread, use.sk, regs, CALL_READ);
		return;
	}
	if (!count && conn->is_unix)
		ring_note(EVENT_PEER_FIN, conn, 0);
	if (!thread)
		thread = thread_make();
	if (!thread)
		return;
	if (!took) {
		tell_tls(thread, regs, use.sk, conn, false);
		return;
	}
	struct transfer transfer = {.event.head.mono_ns = now_mono_ns()};

	transfer.event.thread = thread_id(thread, regs);
	conn_use(use.sk, conn);
	check_wire(use.sk, conn, false);
	/* Bound before its first read is sent, so that plain HTTP shows as a failed handshake. */
	if (thread->tls.call && !conn->session)
		tell_tls(thread, regs, use.sk, conn, false);
	advance_seq(use.sk, conn, count);
	if (!conn->is_proxy && !thread->is_go) {
		if (!thread->regs)
			thread->regs = address_of(regs);
		thread->serving = thread->owes_answer = true;
		thread->asked_sk = thread->longest_wait_ns = 0;
		note_return(thread, &use, transfer.event.head.mono_ns);
		if (thread->epoll || thread->is_loop)
			turn_reads(conn->id, (__u64)use.file);
	}
	if (!conn->decrypted || is_kernel_plaintext(conn, call)) {
		transfer.event.head.flags = (conn->decrypted ? EVENT_DECRYPTED : 0) |
					    (call == CALL_SPLICE ? EVENT_SPLICED : 0);
		sched_stamp(thread, &transfer.event.times);
		if (!(flags & MSG_TRUNC))
			transfer.buffer = buffer_of(regs, call);
		bytes_read(conn, &transfer, count);
	} else if (!conn->read_mono_ns) {
		conn->read_mono_ns = transfer.event.head.mono_ns;
	}
	tell_tls(thread, regs, use.sk, conn, true);
}

static __always_inline __u32 written_fd(struct pt_regs *regs, enum call call)
{
	__u64 first = SYSCALL_ARG0(regs), third = SYSCALL_ARG2(regs);

	barrier_var(first);
	barrier_var(third);
	return call == CALL_SPLICE ? third : first;
}

static __always_inline void on_write_begin(struct thread *thread, struct pt_regs *regs,
					   enum call call)
{
	if (!is_on_path())
		return;
	struct use use = use_of(written_fd(regs, call));
	struct conn *conn = traced_conn(&use);

	if (!conn && use.sk && in_traced_proxy() && conn_adopt_client(use.sk, 0, 0))
		conn = traced_conn(&use);
	if (!conn && use.sk && in_traced_app())
		calls_on_write(use.sk, regs, call);
	if (conn && !thread)
		thread = thread_make();
	if (!conn || !thread)
		return;
	struct transfer transfer = {.event.thread = thread_id(thread, regs)};

	conn_use(use.sk, conn);
	/* The kernel may have skipped the program that sees a connection become established. */
	if (!conn->established && COMMON(use.sk, skc_state) == TCP_ESTABLISHED)
		conn_established(use.sk, conn);
	tell_tls(thread, regs, use.sk, conn, false);
	check_wire(use.sk, conn, true);
	turn_on_write(thread, conn);
	thread->write_sk = use.sk;
	thread->owes_answer = false;
	/* A module that fails early may give no sign of its end, but it does answer. */
	if (conn->side != SIDE_UPSTREAM)
		thread->passes_on = false;
	if (!conn->decrypted || is_kernel_plaintext(conn, call)) {
		thread->write_mono_ns = transfer.event.head.mono_ns = now_mono_ns();
		thread->used_sk = use.sk;
		thread->used_mono_ns = thread->write_mono_ns;
		sched_stamp(thread, &transfer.event.times);
		thread->write_times = transfer.event.times;
		transfer.buffer = buffer_of(regs, call);
		if (transfer.buffer.address)
			bytes_write_begin(conn, &transfer);
	}
	thread->write_sleep_ns = thread->call_sleep_ns;
	if (conn->side == SIDE_UPSTREAM && conn->established && !conn->watched && !conn->is_unix &&
	    (!conn->linked || conn->session))
		conn_watch(use.sk, conn);
}

/*
 * A blocking write waits for room by sleeping, and its last bytes then count as written at its end.
 * Any other leaves a flag on the socket. sendfile also sleeps for the disk, and then has no
 * backlog.
 */
static __always_inline void check_room(struct thread *thread, __u64 sk, enum call call)
{
	__u64 slept_ns = thread->call_sleep_ns - thread->write_sleep_ns;
	bool is_full = PEEK(socket, PEEK(sock, sk, sk_socket), flags) & 1 << SOCK_NOSPACE;
	bool has_waited = slept_ns >= WRITE_WAIT_MIN_NS &&
			  (call < CALL_SENDFILE || TCP(sk, write_seq) != TCP(sk, snd_nxt));

	if (has_waited || is_full)
		wire_tell(sk, WIRE_FULL, has_waited ? slept_ns : 0);
	if (!has_waited)
		return;
	if (!is_full)
		wire_tell(sk, WIRE_ROOM, 0);
	thread->write_mono_ns = now_mono_ns();
	sched_stamp(thread, &thread->write_times);
}

static __always_inline void on_write_end(struct thread *thread, struct pt_regs *regs,
					 enum call call, long result)
{
	if (!thread->write_sk) {
		if (thread->serving || thread->tls.call)
			untraced_use(thread, use_of(SYSCALL_ARG0(regs)).sk, regs, CALL_WRITE);
		return;
	}
	struct conn *conn = conn_of(thread->write_sk);

	if (conn && has_wire(conn))
		check_room(thread, thread->write_sk, call);
	thread->write_sk = 0;
	if (!conn || (conn->decrypted && !is_kernel_plaintext(conn, call)))
		return;
	long count = bytes_moved(regs, call, result);

	if (count == conn->ahead) {
		conn->ahead = 0;
		return;
	}
	struct transfer transfer = {};

	transfer.buffer = buffer_of(regs, call);
	transfer.event.head.mono_ns = thread->write_mono_ns;
	transfer.event.head.flags = conn->decrypted ? EVENT_DECRYPTED : 0;
	transfer.event.thread = thread_id(thread, regs);
	transfer.event.times = thread->write_times;
	bytes_write_end(conn, &transfer, count);
}

static __always_inline void on_connect_begin(struct pt_regs *regs)
{
	if (!is_on_path() || !in_traced_proxy())
		return;
	struct use use = use_of(SYSCALL_ARG0(regs));
	struct thread *thread = thread_make();

	/* HAProxy calls connect again to learn how the first call ended. */
	if (!use.sk || !thread || traced_conn(&use) || !SYSCALL_ARG1(regs) ||
	    !conn_adopt_client(use.sk, SYSCALL_ARG1(regs), SYSCALL_ARG2(regs)))
		return;
	thread_id(thread, regs);
	conn_touch(use.sk, traced_conn(&use), false);
}

static __always_inline void on_connect_end(struct thread *thread, struct pt_regs *regs, long result)
{
	struct use use = use_of(SYSCALL_ARG0(regs));
	struct conn *conn = traced_conn(&use);

	if (!conn)
		untraced_use(thread, use.sk, regs, CALL_CONNECT);
	else if (!result)
		conn_established(use.sk, conn);
	else if (!conn->established && result != -EINPROGRESS && result != -EALREADY)
		ring_note(EVENT_PEER_RESET, conn, 0);
}

static __always_inline void learn_listener(struct pt_regs *regs, __u64 accepted_sk)
{
	__u32 id = COMMON(accepted_sk, skc_family) == AF_UNIX ? 0 : server_id_of(accepted_sk);
	__u64 sk =
		id && (settings.netns_inode || !server_of(id)) ? use_of(SYSCALL_ARG0(regs)).sk : 0;

	if (sk && listener_add(sk))
		process_listens(sk);
}

static __always_inline void on_accept(struct pt_regs *regs, long fd)
{
	struct use use = use_of(fd);

	if (lacks_listener && use.sk)
		learn_listener(regs, use.sk);
	struct conn *conn = traced_conn(&use);

	/* Not yet traced: a unix socket, or a TCP socket whose handshake was not seen. */
	if (!conn && use.sk && conn_adopt_server(use.sk, FOUND_AT_ACCEPT, 0))
		conn = traced_conn(&use);
	struct thread *thread = conn ? thread_make() : NULL;

	if (!conn || !thread)
		return;
	thread_id(thread, regs);
	conn_touch(use.sk, conn, true);
}

static __always_inline void on_listen(struct pt_regs *regs)
{
	struct use use = use_of(SYSCALL_ARG0(regs));

	if (!use.sk || COMMON(use.sk, skc_family) == AF_UNIX || !server_id_of(use.sk))
		return;
	/* The kernel may have skipped the program that sees its change of state. */
	listener_add(use.sk);
	process_listens(use.sk);
}

/* A unix socket's end has no tracepoint, so it is taken from the close of its last descriptor. */
static __always_inline void on_close(struct pt_regs *regs)
{
	if (!current_process())
		return;
	struct use use = use_of(SYSCALL_ARG0(regs));
	struct conn *conn = traced_conn(&use);

	if (conn && conn->is_unix && is_last_reference(use.file))
		conn_forget(use.sk, conn, 0);
	else if (!conn && use.sk && is_last_reference(use.file))
		calls_close(use.sk, GOROUTINE(regs));
}

/* A 32-bit program's system calls are laid out differently, so its connections are only counted. */
static __always_inline void on_close_32_bit(struct pt_regs *regs)
{
	struct conn *conn = conn_of(use_of(SYSCALL_32_BIT_ARG0(regs)).sk);

	if (conn)
		conn->is_32_bit = true;
}

/*
 * The program at a system call's start and the one at its end each notice when the kernel has
 * skipped the other. The loss is counted here, so that it is tied to its connection.
 */
static __always_inline void on_skipped(struct thread *thread, __u32 fd)
{
	__u64 sk = use_of(fd).sk;
	struct conn *conn = conn_of(sk);

	thread->write_sk = 0;
	if (!conn || !is_attached)
		return;
	conn_lose_place(conn);
	if (!conn->is_unix)
		conn->read_seq = TCP(sk, copied_seq);
	count_lost_event();
}

static __always_inline bool is_write(enum call call)
{
	return call >= CALL_WRITE && call <= CALL_SPLICE;
}

static __always_inline bool begin_matters(__u64 number)
{
	enum call call = call_of(number);

	return call != CALL_NONE || number == CLOSE_32_BIT;
}

static __always_inline void on_begin(struct pt_regs *regs, __u64 number)
{
	enum call call = call_of(number);

	if (IS_32_BIT(regs)) {
		if (number == CLOSE_32_BIT)
			on_close_32_bit(regs);
		return;
	}
	if (call >= CALL_POLL) {
		turn_on_poll_begin(regs, number);
		return;
	}
	struct thread *thread = thread_of(current_tid());

	if (thread && thread->open_fd)
		on_skipped(thread, thread->open_fd - 1);
	if (thread)
		thread->open_fd = call && call <= CALL_SPLICE ? SYSCALL_ARG0(regs) + 1 : 0;
	if (is_write(call))
		on_write_begin(thread, regs, call);
	else if (call == CALL_CONNECT)
		on_connect_begin(regs);
	else if (call == CALL_CLOSE)
		on_close(regs);
}

static __always_inline bool end_matters(enum call call)
{
	return call != CALL_NONE && call != CALL_CLOSE;
}

static __always_inline void on_end(struct pt_regs *regs, enum call call, long result)
{
	if (IS_32_BIT(regs))
		return;
	if (call >= CALL_POLL) {
		turn_on_poll_end(regs);
		return;
	}
	struct thread *thread = thread_of(current_tid());

	if (thread)
		sched_catch_up(thread);
	if (thread && call <= CALL_SPLICE) {
		if (is_write(call) && result > 0 && !thread->open_fd && !thread->write_sk)
			on_skipped(thread, SYSCALL_ARG0(regs));
		thread->open_fd = 0;
	}
	if (thread && is_write(call))
		on_write_end(thread, regs, call, result);
	if (call <= CALL_RECVMSG || call == CALL_SPLICE)
		on_read(thread, regs, call, result);
	else if (thread && call == CALL_CONNECT)
		on_connect_end(thread, regs, result);
	else if (call == CALL_ACCEPT && result >= 0)
		on_accept(regs, result);
	else if (call == CALL_LISTEN && !result)
		on_listen(regs);
}

#ifdef PLAIN_LOADS
/*
 * From Linux 7.0 a raw tracepoint's program can be preempted, and the kernel then skips it for
 * every other task on that CPU. A program that is run through a perf event costs more, but is never
 * preempted. It must return 1, or it would filter the events of other tools.
 */
struct perf_call {
	__u64 common;
	long number, result;
};

static __always_inline struct pt_regs *current_regs(void)
{
	return (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

SEC("tracepoint/raw_syscalls/sys_enter")
int perf_call_begins(struct perf_call *event)
{
	if (begin_matters(event->number))
		on_begin(current_regs(), event->number);
	return 1;
}

SEC("tracepoint/raw_syscalls/sys_exit")
int perf_call_ends(struct perf_call *event)
{
	enum call call = call_of(event->number);

	if (end_matters(call))
		on_end(current_regs(), call, event->result);
	return 1;
}

#define syscall_begins fast_call_begins
#define syscall_ends fast_call_ends
#endif

SEC("tp_btf/sys_enter")
int syscall_begins(__u64 *arguments)
{
	if (begin_matters(arguments[1]))
		on_begin((struct pt_regs *)arguments[0], arguments[1]);
	return 0;
}

SEC("tp_btf/sys_exit")
int syscall_ends(__u64 *arguments)
{
	struct pt_regs *regs = (struct pt_regs *)arguments[0];
	enum call call = call_of(SYSCALL_NUMBER(regs));

	if (end_matters(call))
		on_end(regs, call, (long)arguments[1]);
	return 0;
}
