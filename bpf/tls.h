/*
 * What the programs of every TLS library share. A session is read only once it is bound to a traced
 * socket. It is known by its address alone, so no structure of a library is looked into.
 */
#pragma once

#include "bpf/conn.h"

/* A socket that was read further than this from a call's frame was read by another coroutine. */
#define SAME_STACK_MAX 65536

static __always_inline void tls_bind(struct tls_state *tls, __u64 sk, struct conn *conn)
{
	struct process_key key = {current_tgid(), tls->session};
	struct session session = {sk, conn->id};

	bpf_map_update_elem(&sessions, &key, &session, BPF_ANY);
	conn->session = tls->session;
	tls->sk = sk;
	tls->last_read_sk = 0;
}

static __always_inline void tls_unbind(__u64 session)
{
	struct process_key key = {current_tgid(), session};

	bpf_map_delete_elem(&sessions, &key);
}

/* Starts a call. Returns the session's connection, if it has one. */
static __always_inline struct conn *tls_enter(struct tls_state *tls, enum tls_call call,
					      __u64 session)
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
 * Ends a call, and returns the session's connection if it has one.
 *
 * With a memory BIO the library never touches the socket. A session with no socket then belongs
 * to the ClientHello that its thread has just read. A connection older than the attach showed no
 * ClientHello, so it is bound in this way only with `trust_old`.
 */
static __always_inline struct conn *tls_leave(struct tls_state *tls, bool trust_old)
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
	tls_bind(tls, tls->last_read_sk, conn);
	return conn;
}

static __always_inline void tls_prepare(struct transfer *transfer, struct thread *thread,
					struct pt_regs *regs, __u64 address, __u64 length)
{
	transfer->event.head.mono_ns = now_mono_ns();
	transfer->event.head.flags = EVENT_DECRYPTED;
	transfer->event.thread = thread_id(thread, regs);
	transfer->buffer.address = address;
	transfer->buffer.length = length;
	sched_stamp(thread, &transfer->event.times);
}

static __always_inline void tls_send_plaintext(struct conn *conn, struct transfer *transfer)
{
	transfer->event.read_mono_ns = conn->read_mono_ns;
	conn->read_mono_ns = 0;
	bytes_read(conn, transfer, transfer->buffer.length);
}
