/*
 * A TCP socket's changes of state. These programs also run in interrupts, where the current process
 * is unrelated to the socket.
 */
#include "bpf/calls.h"
#include "bpf/conn.h"
#include "bpf/listener.h"
#include "bpf/ring.h"
#include "bpf/socket.h"

/*
 * A further subflow of an MPTCP connection is no connection of its own. From then on, a byte's
 * place in the first subflow no longer tells which packet bore it.
 */
static __always_inline bool joins_another(__u64 sk)
{
	if (!bpf_core_type_exists(struct mptcp_subflow_context) || !is_subflow(sk))
		return false;
	struct mptcp_subflow_context *subflow = (void *)upper_layer_of(sk);

	if (!BPF_CORE_READ_BITFIELD_PROBED(subflow, mp_join))
		return false;
	conn_unwatch(conn_of((__u64)READ_AS(mptcp_sock, BPF_CORE_READ(subflow, conn), first)));
	return true;
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(state_changes, const struct sock *sock, int from, int to)
{
	__u64 sk = address_of(sock);

	if (sock->sk_protocol != IPPROTO_TCP)
		return 0;
	if (to == TCP_LISTEN || (from == TCP_LISTEN && to == TCP_CLOSE)) {
		if (to == TCP_LISTEN)
			listener_add(sk);
		else
			listener_remove(sk);
		return 0;
	}
	if (to == TCP_SYN_SENT || from == TCP_SYN_SENT)
		calls_connect(sk, to);
	if (to == TCP_SYN_SENT || to == TCP_SYN_RECV || to == TCP_FIN_WAIT2)
		return 0;
	struct conn *conn = conn_of(sk);

	if (to == TCP_ESTABLISHED && from == TCP_SYN_RECV) {
		conn_forget(sk, conn, 0);
		if (!joins_another(sk))
			conn_adopt_server(sk, FOUND_ESTABLISHING, 0);
	} else if (!conn) {
		return 0;
	} else if (to == TCP_ESTABLISHED) {
		conn_established(sk, conn);
	} else if (to == TCP_CLOSE_WAIT) {
		ring_note(EVENT_PEER_FIN, conn, wire_state(sk));
	} else if (from == TCP_ESTABLISHED || from == TCP_CLOSE_WAIT || from == TCP_SYN_SENT) {
		/* A reset has had its own event. The conn is kept, as the app may still use it. */
		if (!conn->was_reset)
			ring_note(EVENT_SHUTDOWN, conn, wire_state(sk));
	}
	return 0;
}

SEC("tp_btf/tcp_receive_reset")
int BPF_PROG(reset_arrives, struct sock *sock)
{
	__u64 sk = address_of(sock);
	struct conn *conn = conn_of(sk);

	if (conn) {
		conn->was_reset = true;
		ring_note(EVENT_PEER_RESET, conn, wire_state(sk));
	}
	return 0;
}

SEC("tp_btf/tcp_destroy_sock")
int BPF_PROG(socket_ends, struct sock *sock)
{
	__u64 sk = address_of(sock);
	struct conn *conn = conn_of(sk);

	if (!conn)
		return 0;
	/* A FIN takes one sequence number. MPTCP empties a subflow whether or not anyone reads. */
	bool was_bypassed = !conn->offset[READS] && !conn->is_multipath &&
			    (__s32)(TCP(sk, copied_seq) - conn->read_seq) > 1;

	conn_forget(sk, conn,
		    wire_state(sk) | (was_bypassed ? EVENT_BYPASSED : 0) |
			    (conn->is_32_bit ? EVENT_32_BIT : 0));
	return 0;
}
