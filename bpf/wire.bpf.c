/* What TCP knows of an edge connection's trouble: a full socket, and packets that were lost. */
#include "bpf/conn.h"
#include "bpf/ring.h"
#include "bpf/socket.h"

/* A server's last words, such as GOAWAY and close_notify, often go to a peer that has vanished. */
#define FAREWELL_BYTES_MAX 96

/* Less those that the sender says that it had already, such as the probes of a slow reader. */
static __always_inline __u32 needed_resends(__u64 sk)
{
	return TCP(sk, total_retrans) - TCP(sk, dsack_dups);
}

__noinline int wire_tell(__u64 sk, __u32 news, __u64 age_ns)
{
	struct conn *conn = conn_of(sk);
	struct wire_event *event = conn ? ring_begin(EVENT_WIRE, conn, sizeof(*event)) : NULL;

	if (!conn || !event)
		return 0;
	__u32 resent = needed_resends(sk);

	event->news = news;
	event->age_ns = age_ns;
	event->resent = (__s32)(resent - conn->resent);
	conn->resent = resent;
	if (news != WIRE_RESENT)
		conn->is_full = news == WIRE_FULL;
	ring_end(&event->head);
	return 0;
}

/* How long ago the last byte was acknowledged, which is a round trip after it was sent. */
static __always_inline __u64 empty_for_ns(__u64 sk)
{
	__u64 sent_ns = (__u64)((__u32)bpf_jiffies64() - TCP(sk, lsndtime)) * settings.jiffy_ns;
	__u64 round_trip_ns = (__u64)(TCP(sk, srtt_us) >> 3) * 1000;

	return sent_ns > round_trip_ns ? sent_ns - round_trip_ns : 0;
}

__noinline int wire_update(__u64 sk, bool is_write)
{
	struct conn *conn = conn_of(sk);

	if (!conn)
		return 0;
	if (conn->is_full && TCP(sk, snd_una) == TCP(sk, write_seq))
		wire_tell(sk, WIRE_ROOM, empty_for_ns(sk));
	else if (conn->is_full && is_write)
		wire_tell(sk, WIRE_ROOM, 0);
	else if (needed_resends(sk) != conn->resent)
		wire_tell(sk, WIRE_RESENT, 0);
	return 0;
}

__noinline int wire_state(__u64 sk)
{
	struct conn *conn = conn_of(sk);

	if (!conn || !has_wire(conn))
		return 0;
	wire_update(sk, false);
	/* The count of timeouts goes back to 0 whenever more is acknowledged. */
	bool is_unheard = READ_AS(inet_connection_sock, sk, icsk_retransmits) &&
			  TCP(sk, snd_nxt) - TCP(sk, snd_una) > FAREWELL_BYTES_MAX;

	return (TCP(sk, out_of_order_queue.rb_node) ? EVENT_HOLE : 0) |
	       (is_unheard ? EVENT_UNHEARD : 0);
}

/* Attached to nothing. As a trace ends, the attacher runs it with each key of `conns`. */
SEC("raw_tp")
int conn_shown(struct bpf_raw_tracepoint_args *context)
{
	__u64 sk = context->args[0];
	__u16 flags = wire_state(sk);
	struct conn *conn = conn_of(sk);

	if (conn && has_wire(conn))
		ring_note(EVENT_STILL_OPEN, conn, flags);
	return 0;
}
