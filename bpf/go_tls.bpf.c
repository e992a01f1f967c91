/*
 * Plaintext from Go's crypto/tls. A goroutine moves between threads, so its current call is kept in
 * `tls_calls`, by the goroutine's address.
 */
#include "bpf/tls.h"
#include "bpf/uprobe.h"

static __always_inline int on_entry(struct pt_regs *regs, enum tls_call call)
{
	struct process_key key = {current_tgid(), GOROUTINE(regs)};
	struct tls_state tls = {.buffer = GO_ARG1(regs)};
	struct transfer transfer = {};

	if (!call)
		return 0;
	/* Go has no call that frees a session, and a new session may reuse an old one's address. */
	if (call == TLS_HANDSHAKE) {
		struct tls_state *outer = bpf_map_lookup_elem(&tls_calls, &key);

		tls_unbind(GO_ARG0(regs));
		/* A session's first Read makes the handshake if the program has not. */
		if (outer && outer->call == TLS_READ && outer->session == GO_ARG0(regs)) {
			call = TLS_READ;
			tls.buffer = outer->buffer;
		}
	}
	struct conn *conn = tls_enter(&tls, call, GO_ARG0(regs));

	if (call != TLS_WRITE) {
		bpf_map_update_elem(&tls_calls, &key, &tls, BPF_ANY);
		return 0;
	}
	struct thread *thread = conn ? thread_make() : NULL;

	if (thread) {
		tls_prepare(&transfer, thread, regs, GO_ARG1(regs), GO_ARG2(regs));
		bytes_write_end(conn, &transfer, transfer.buffer.length);
	}
	return 0;
}

/*
 * A session whose handshake failed gives its socket up: a router such as Traefik reads the
 * ClientHello with a throwaway session, and then starts the real one.
 */
static __always_inline void end_handshake(const struct tls_state *tls, bool has_failed)
{
	struct conn *conn = has_failed ? conn_of(tls->sk) : NULL;

	if (!conn || conn->session != tls->session)
		return;
	conn->session = 0;
	tls_unbind(tls->session);
}

static __always_inline int on_exit(struct pt_regs *regs, enum tls_call call)
{
	if (!call)
		return 0;
	struct process_key key = {current_tgid(), GOROUTINE(regs)};
	struct tls_state *found = bpf_map_lookup_elem(&tls_calls, &key);
	struct transfer transfer = {};
	long count = GO_ARG0(regs);

	if (!found)
		return 0;
	struct tls_state tls = *found;

	if (call == TLS_HANDSHAKE && tls.call == TLS_READ)
		return 0;
	/* Go gives an ended goroutine's address to the next, which must not inherit this call. */
	bpf_map_delete_elem(&tls_calls, &key);
	if (call == TLS_HANDSHAKE) {
		end_handshake(&tls, GO_ARG0(regs));
		return 0;
	}
	if (tls.call != TLS_READ) {
		/* The call began before the attach, so its arguments are read off the stack. */
		__u64 spilled[3] = {};

		bpf_probe_read_user(spilled, sizeof(spilled), (__u64 *)regs->sp + 1);
		if (tls.call || (__u64)count > spilled[2])
			return 0;
		tls.session = spilled[0];
		tls.buffer = spilled[1];
	}
	struct conn *conn = tls_leave(&tls, true);
	struct thread *thread = conn ? thread_make() : NULL;

	if (conn && thread && count > 0) {
		tls_prepare(&transfer, thread, regs, tls.buffer, count);
		tls_send_plaintext(conn, &transfer);
	}
	return 0;
}

SEC("uprobe")
int go_tls_fires(struct pt_regs *regs)
{
	__u32 cookie = uprobe_begin(regs);

	return cookie & TLS_AT_EXIT ? on_exit(regs, cookie - TLS_AT_EXIT) : on_entry(regs, cookie);
}
