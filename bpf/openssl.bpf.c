/* Plaintext from OpenSSL. A thread's current call is kept with the thread. */
#include "bpf/ring.h"
#include "bpf/tls.h"
#include "bpf/turn.h"
#include "bpf/uprobe.h"

/* A call's entry and exit have stack pointers this close, and two coroutines' are further apart. */
#define FRAME_SIZE_MAX 1024
#define FRAMES_MAX 24
#define ADDRESS_BITS 0xffffffffffff /* arm64 signs a return address in the rest */

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* A call is still running if the stack is deeper than at its start, and has its return address. */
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

__noinline int openssl_check_return(struct tls_state *tls, __u64 sp, __u64 frame)
{
	if (tls && !is_running(tls->sp, tls->return_address, sp, frame))
		tls_leave(tls, false);
	return 0;
}

/*
 * The key in `tls_calls` of an unfinished call whose thread has entered another: a nested call, or
 * another coroutine's. It is no address, and so no goroutine's.
 */
static __always_inline struct process_key frame_key(__u64 sp, enum tls_call call)
{
	return (struct process_key){current_tgid(),
				    ~(sp / (2 * FRAME_SIZE_MAX) * TLS_CALL_COUNT + call)};
}

static __always_inline bool is_call(const struct tls_state *tls, enum tls_call call, __u64 sp)
{
	return tls->call == call && tls->sp - sp + FRAME_SIZE_MAX <= 2 * FRAME_SIZE_MAX;
}

/* Puts the thread's current call aside, to be resumed when its exit is seen. */
static __always_inline void suspend(struct tls_state *tls, enum tls_call next, __u64 session)
{
	struct process_key key = frame_key(tls->sp, tls->call);

	if (tls->call == TLS_HANDSHAKE_BEGIN)
		tls_leave(tls, false);
	/* Where one write function calls another, the inner one alone is followed. */
	else if (tls->session != session || tls->call < TLS_WRITE || next < TLS_WRITE)
		bpf_map_update_elem(&tls_calls, &key, tls, BPF_ANY);
}

static __always_inline bool resume_near(struct tls_state *tls, enum tls_call call, __u64 sp,
					__u64 near_sp)
{
	struct process_key key = frame_key(near_sp, call);
	struct tls_state *found = bpf_map_lookup_elem(&tls_calls, &key);

	if (!found || !is_call(found, call, sp))
		return false;
	tls->buffer = found->buffer;
	tls->count_address = found->count_address;
	tls->sp = found->sp;
	tls_enter(tls, call, found->session);
	bpf_map_delete_elem(&tls_calls, &key);
	return true;
}

/* Makes the suspended call that returns at this stack pointer the thread's current call. */
__noinline int openssl_resume(__u32 call, __u64 sp)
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

static __always_inline int on_entry(struct pt_regs *regs, enum tls_call call)
{
	struct transfer transfer = {};

	if (call == TLS_FREE)
		tls_unbind(C_ARG0(regs));
	/* Only a read can put a process on the path, as it may find an old connection. */
	bool is_on_path = call > TLS_FREE && current_process();

	if (!is_on_path && call != TLS_READ && call != TLS_READ_EX)
		return 0;
	struct thread *thread = is_on_path ? thread_make() : task_make(&threads, current_tid());

	if (!thread)
		return 0;
	struct tls_state *tls = &thread->tls;

	/* In a Go program, C code runs with the goroutine's register put to other uses. */
	thread->knows_runtime = true;
	if (tls->call)
		suspend(tls, call, C_ARG0(regs));
	struct conn *conn = tls_enter(tls, call, C_ARG0(regs));
	__u64 fourth = C_ARG3(regs), fifth = C_ARG4(regs);

	/* The compiler would otherwise compute an address in `regs`, which the verifier refuses. */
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
		turn_on_write(thread, conn);
		tls_prepare(&transfer, thread, regs, tls->buffer, (__u32)C_ARG2(regs));
		bytes_write_begin(conn, &transfer);
	}
	return 0;
}

static __always_inline int on_exit(struct pt_regs *regs, enum tls_call call)
{
	struct thread *thread = thread_of(current_tid());
	struct transfer transfer = {};
	long count = (int)RESULT(regs);

	if (!thread || !call ||
	    (!is_call(&thread->tls, call, regs->sp) && !openssl_resume(call, regs->sp)))
		return 0;
	struct conn *conn = tls_leave(&thread->tls, false);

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
	tls_prepare(&transfer, thread, regs, thread->tls.buffer, count);
	if (call >= TLS_WRITE)
		bytes_write_end(conn, &transfer, count);
	else
		tls_send_plaintext(conn, &transfer);
	return 0;
}

SEC("uprobe")
int ssl_fires(struct pt_regs *regs)
{
	__u32 cookie = uprobe_begin(regs);

	return cookie & TLS_AT_EXIT ? on_exit(regs, cookie - TLS_AT_EXIT) : on_entry(regs, cookie);
}
