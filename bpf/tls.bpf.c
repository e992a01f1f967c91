/*
 * Plaintext, from OpenSSL and from Go's crypto/tls. A session is read only once it is bound to a
 * traced socket, and no structure of either library is looked into.
 */
#include "bpf/conn.h"
#include "bpf/ring.h"
#include "bpf/uprobe.h"

/* A call's entry and exit have stack pointers this close, and two coroutines' are further apart. */
#define FRAME_SIZE_MAX 1024
/* A socket that is used further than this from a call's frame is another coroutine's. */
#define CALL_DEPTH_MAX 16384 /* inside the call */
#define SAME_STACK_MAX 65536 /* before it */
#define FRAMES_MAX 24
#define ADDRESS_BITS 0xffffffffffff /* arm64 signs a return address in the rest */

/* Calls that their thread left for another: one that they made, or one in another coroutine. */
LRU_MAP(suspended, struct process_key, struct tls_state, 4096);

static __always_inline void bind(struct tls_state *tls, __u64 sk, struct conn *conn)
{
	struct process_key key = {current_tgid(), tls->session};
	struct session session = {sk, conn->id};

	bpf_map_update_elem(&sessions, &key, &session, BPF_ANY);
	conn->session = tls->session;
	tls->sk = sk;
	tls->last_read_sk = 0;
}

__noinline int tls_socket_used(struct tls_state *tls, __u64 sk, struct conn *conn, bool is_read,
			       __u64 sp)
{
	if (!tls)
		return 0;
	if (!tls->call || tls->sp - sp > CALL_DEPTH_MAX) {
		if (is_read) {
			tls->last_read_sk =
				conn && !conn->session && conn->content == CONTENT_CIPHER ? sk : 0;
			tls->last_read_sp = sp;
		}
		return 0;
	}
	tls->used_socket = true;
	tls->last_read_sk = 0;
	if (conn && !tls->sk && conn->side != SIDE_INNER &&
	    (!conn->session || conn->session == tls->session))
		bind(tls, sk, conn);
	return 0;
}

static __always_inline void unbind(__u64 session)
{
	struct process_key key = {current_tgid(), session};

	bpf_map_delete_elem(&sessions, &key);
}

/* Starts a call. Returns the session's connection, if it has one. */
static __always_inline struct conn *enter(struct tls_state *tls, enum tls_call call, __u64 session)
{
	struct process_key key = {current_tgid(), session};
	struct session *bound = bpf_map_lookup_elem(&sessions, &key);
	struct conn *conn = bound ? conn_of(bound->sk) : NULL;

	tls->call = call;
	tls->session = session;
	tls->used_socket = false;
	tls->sk = 0;
	if (!bound || !conn || conn->id != bound->id)
		return NULL;
	tls->sk = bound->sk;
	return conn;
}

/*
 * With a memory BIO the library never touches the socket. A session with no socket then belongs
 * to the ClientHello that its thread has just read. On an older connection that proves nothing.
 */
static __always_inline struct conn *leave(struct tls_state *tls, bool trust_old)
{
	struct conn *conn = conn_of(tls->sk ? tls->sk : tls->last_read_sk);

	tls->call = TLS_NONE;
	if (!conn)
		return NULL;
	if (tls->sk)
		return conn->session == tls->session ? conn : NULL;
	if (tls->used_socket || conn->session || (conn->is_old && !trust_old) ||
	    tls->last_read_sp - tls->sp + SAME_STACK_MAX > 2 * SAME_STACK_MAX)
		return NULL;
	bind(tls, tls->last_read_sk, conn);
	return conn;
}

static __always_inline void prepare(struct transfer *transfer, struct thread *thread,
				    struct pt_regs *regs, __u64 address, __u64 length)
{
	transfer->event.head.mono_ns = now_mono_ns();
	transfer->event.head.flags = EVENT_DECRYPTED;
	transfer->event.thread = thread_id(thread, regs);
	transfer->buffer.address = address;
	transfer->buffer.length = length;
	sched_stamp(thread, &transfer->event.times);
}

static __always_inline void send_plaintext(struct conn *conn, struct transfer *transfer)
{
	transfer->event.read_mono_ns = conn->read_mono_ns;
	conn->read_mono_ns = 0;
	bytes_read(conn, transfer, transfer->buffer.length);
}

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* A call is still running if the stack is deeper than at its start, and holds its way back. */
static __always_inline bool is_running(__u64 call_sp, __u64 return_address, __u64 sp, __u64 frame)
{
	if (sp >= call_sp)
		return false;
#ifdef LINK_REGISTER
	for (int i = 0; i < FRAMES_MAX && frame && frame < call_sp; i++, frame = word_at(frame))
		if ((word_at(frame + 8) & ADDRESS_BITS) == return_address)
			return true;
	return false;
#else
	return word_at(call_sp) == return_address;
#endif
}

__noinline int tls_check_return(struct tls_state *tls, __u64 sp, __u64 frame)
{
	if (tls && !is_running(tls->sp, tls->return_address, sp, frame))
		leave(tls, false);
	return 0;
}

static __always_inline struct process_key frame_key(__u64 sp, enum tls_call call)
{
	return (struct process_key){current_tgid(),
				    sp / (2 * FRAME_SIZE_MAX) * TLS_CALL_COUNT + call};
}

static __always_inline bool is_call(const struct tls_state *tls, enum tls_call call, __u64 sp)
{
	return tls->call == call && tls->sp - sp + FRAME_SIZE_MAX <= 2 * FRAME_SIZE_MAX;
}

/* Clears the way for a new call. */
static __always_inline void suspend(struct tls_state *tls, enum tls_call next, __u64 session)
{
	struct process_key key = frame_key(tls->sp, tls->call);

	if (tls->call == TLS_HANDSHAKE_BEGIN)
		leave(tls, false);
	/* Where one write function calls another, the inner one alone is followed. */
	else if (tls->session != session || tls->call < TLS_WRITE || next < TLS_WRITE)
		bpf_map_update_elem(&suspended, &key, tls, BPF_ANY);
}

static __always_inline bool resume_near(struct tls_state *tls, enum tls_call call, __u64 sp,
					__u64 near_sp)
{
	struct process_key key = frame_key(near_sp, call);
	struct tls_state *found = bpf_map_lookup_elem(&suspended, &key);

	if (!found || !is_call(found, call, sp))
		return false;
	tls->buffer = found->buffer;
	tls->count_address = found->count_address;
	tls->sp = found->sp;
	enter(tls, call, found->session);
	bpf_map_delete_elem(&suspended, &key);
	return true;
}

/* Makes the call that returns at this stack pointer the thread's own again. */
__noinline int tls_resume(__u32 call, __u64 sp)
{
	struct thread *thread = thread_of(current_tid());

	if (!thread)
		return false;
	if (thread->tls.call)
		suspend(&thread->tls, TLS_NONE, 0);
	thread->tls.call = TLS_NONE;
	return resume_near(&thread->tls, call, sp, sp - FRAME_SIZE_MAX) ||
	       resume_near(&thread->tls, call, sp, sp + FRAME_SIZE_MAX);
}

SEC("uprobe")
int ssl_enters(struct pt_regs *regs)
{
	enum tls_call call = uprobe_begin(regs);
	struct transfer transfer = {};

	if (call == TLS_FREE)
		unbind(C_ARG0(regs));
	/* Only a read can put a process on the path, by finding a connection older than the attach.
	 */
	if (call <= TLS_FREE || (call != TLS_READ && call != TLS_READ_EX && !current_process()))
		return 0;
	struct thread *thread =
		current_process() ? thread_make() : task_make(&threads, current_tid());

	if (!thread)
		return 0;
	struct tls_state *tls = &thread->tls;

	/* In a Go program, C code runs with the goroutine's register put to other uses. */
	thread->knows_runtime = true;
	if (tls->call)
		suspend(tls, call, C_ARG0(regs));
	struct conn *conn = enter(tls, call, C_ARG0(regs));
	__u64 fourth = C_ARG3(regs), fifth = C_ARG4(regs);

	/* Or the compiler would choose between two addresses in `regs`, which is not allowed. */
	barrier_var(fourth);
	barrier_var(fifth);
	tls->sp = regs->sp;
	tls->buffer = C_ARG1(regs);
	tls->count_address = call == TLS_WRITE_EX2 ? fifth : fourth;
	if (call == TLS_HANDSHAKE_BEGIN) {
#ifdef LINK_REGISTER
		tls->return_address = LINK_REGISTER(regs) & ADDRESS_BITS;
#else
		tls->return_address = word_at(regs->sp);
#endif
	} else if (conn && call >= TLS_WRITE) {
		prepare(&transfer, thread, regs, C_ARG1(regs), (__u32)C_ARG2(regs));
		bytes_write_begin(conn, &transfer);
	}
	return 0;
}

SEC("uprobe")
int ssl_returns(struct pt_regs *regs)
{
	enum tls_call call = uprobe_begin(regs);
	struct thread *thread = thread_of(current_tid());
	struct transfer transfer = {};
	long count = (int)RESULT(regs);

	if (!thread || !call ||
	    (!is_call(&thread->tls, call, regs->sp) && !tls_resume(call, regs->sp)))
		return 0;
	struct conn *conn = leave(&thread->tls, false);

	if (!conn) {
		if (!current_process())
			task_forget(&threads, current_tid());
		return 0;
	}
	if (call == TLS_HANDSHAKE) {
		ring_note(EVENT_HANDSHAKE, conn, count == 1 ? EVENT_SUCCEEDED : 0);
		return 0;
	}
	if (count > 0 && call != TLS_READ && call != TLS_WRITE)
		count = word_at(thread->tls.count_address);
	if (count <= 0)
		return 0;
	if (call >= TLS_WRITE && conn->decrypted && count == conn->ahead) {
		conn->ahead = 0;
		return 0;
	}
	prepare(&transfer, thread, regs, thread->tls.buffer, count);
	if (call >= TLS_WRITE)
		bytes_write_end(conn, &transfer, count);
	else
		send_plaintext(conn, &transfer);
	return 0;
}

/* A goroutine moves between threads, so its state is in a map. */
SEC("uprobe")
int go_tls_enters(struct pt_regs *regs)
{
	enum tls_call call = uprobe_begin(regs);
	struct process_key key = {current_tgid(), GOROUTINE(regs)};
	struct tls_state tls = {.buffer = GO_ARG1(regs)};
	struct transfer transfer = {};

	if (!call)
		return 0;
	/* Nothing marks a session's end, and a new one may have its address. */
	if (call == TLS_HANDSHAKE)
		unbind(GO_ARG0(regs));
	struct conn *conn = enter(&tls, call, GO_ARG0(regs));

	if (call != TLS_WRITE) {
		bpf_map_update_elem(&goroutines, &key, &tls, BPF_ANY);
		return 0;
	}
	struct thread *thread = conn ? thread_make() : NULL;

	if (thread) {
		prepare(&transfer, thread, regs, GO_ARG1(regs), GO_ARG2(regs));
		bytes_write_end(conn, &transfer, transfer.buffer.length);
	}
	return 0;
}

SEC("uprobe")
int go_tls_read_returns(struct pt_regs *regs)
{
	if (!uprobe_begin(regs))
		return 0;
	struct process_key key = {current_tgid(), GOROUTINE(regs)};
	struct tls_state *found = bpf_map_lookup_elem(&goroutines, &key);
	struct transfer transfer = {};
	long count = GO_ARG0(regs);

	if (!found)
		return 0;
	struct tls_state tls = *found;

	bpf_map_delete_elem(&goroutines, &key);
	if (tls.call != TLS_READ) {
		/* The call began before the attach. Its arguments are where it spilled them. */
		__u64 spilled[3] = {};

		bpf_probe_read_user(spilled, sizeof(spilled), (__u64 *)regs->sp + 1);
		if (tls.call || (__u64)count > spilled[2])
			return 0;
		tls.session = spilled[0];
		tls.buffer = spilled[1];
	}
	struct conn *conn = leave(&tls, true);
	struct thread *thread = conn ? thread_make() : NULL;

	if (conn && thread && count > 0) {
		prepare(&transfer, thread, regs, tls.buffer, count);
		send_plaintext(conn, &transfer);
	}
	return 0;
}
