/* Binds a TLS session to the socket that its thread uses during a call of the library. */
#include "bpf/tls.h"

/* A socket that is used further than this below a call's frame is used by another coroutine. */
#define CALL_DEPTH_MAX 16384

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
		tls_bind(tls, sk, conn);
	return 0;
}
