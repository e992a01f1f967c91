/* Stamps the steps of an app's own calls: connect, write, read and close. No byte is looked at. */
#include "bpf/calls.h"
#include "bpf/calls_event.h"
#include "bpf/descriptor.h"
#include "bpf/ring.h"
#include "bpf/socket.h"

/* A write or a read this soon after the last that was told is a part of the same message. */
#define SAME_WRITE_NS 100000
#define SAME_READ_NS 1000000
/* A TLS handshake ends within this many steps, and the collector needs its exact sizes. */
#define OPENING_STEPS 12
/* After so many writes with no read, a socket is taken for a log's, and costs no more events. */
#define UNANSWERED_MAX 64
#define DNS_PORT 53

/* An app's socket. One that the table forgets is learnt again at its next use. */
struct caller {
	__u64 told_mono_ns;
	__u64 slept_ns; /* by that thread in all, at that time */
	__u64 link;	/* its key in `links`, until the other end has been met */
	struct event_address peer;
	__u32 inode, realm, tgid, tid, received;
	__u8 news, steps, unanswered;
	bool is_outgoing, is_tcp, is_datagram, is_go, knows_runtime;
};

LRU_MAP(callers, __u64, struct caller, 4096); /* by struct sock */

__u64 calls_resolver_client = 0;

static __always_inline struct caller *caller_of(__u64 sk)
{
	return bpf_map_lookup_elem(&callers, &sk);
}

static __always_inline __u32 socket_inode(__u64 sk)
{
	return READ_AS(socket_alloc, SOCK(sk, sk_socket), vfs_inode.i_ino);
}

/* An accepted socket leads to a client, and a socket pair to the process itself. */
static __always_inline bool is_outgoing(__u64 sk, struct caller *caller)
{
	__u16 family = COMMON(sk, skc_family), protocol = SOCK(sk, sk_protocol);

	caller->is_datagram = SOCK(sk, sk_type) == SOCK_DGRAM;
	caller->peer.is_unix = family == AF_UNIX;
	if (family == AF_UNIX)
		return !caller->is_datagram && READ_AS(unix_sock, UNIX(sk, peer), addr) != NULL &&
		       !UNIX(sk, addr);
	if (family != AF_INET && family != AF_INET6)
		return false;
	caller->is_tcp = protocol == IPPROTO_TCP && !caller->is_datagram;
	if (caller->is_tcp)
		return !SOCK(sk, sk_max_ack_backlog);
	return caller->is_datagram && protocol == IPPROTO_UDP;
}

__noinline int calls_learn(__u64 sk)
{
	struct caller fresh = {
		.inode = socket_inode(sk), .realm = netns_of(sk), .news = CALL_NEWS_COUNT};

	fresh.is_outgoing = is_outgoing(sk, &fresh);
	if (fresh.is_outgoing && !fresh.peer.is_unix)
		remote_endpoint(sk, &fresh.peer);
	return bpf_map_update_elem(&callers, &sk, &fresh, BPF_ANY);
}

/* NULL unless the socket leads to a server. */
static __always_inline struct caller *find_or_learn(__u64 sk)
{
	struct caller *caller = caller_of(sk);

	if (!caller || caller->inode != socket_inode(sk)) {
		calls_learn(sk);
		caller = caller_of(sk);
	}
	return caller && caller->is_outgoing ? caller : NULL;
}

/* Whoever accepts or reads the other end finds this link, and so names itself. */
__noinline int calls_link(__u64 sk)
{
	struct caller *caller = caller_of(sk);

	if (!caller)
		return 0;
	struct link link = {sk, CALL_LINK_ID, caller->tgid, caller->realm};
	__u64 key = caller->is_tcp ? tcp_link_key(sk, true) : sk;

	caller->link = key;
	return bpf_map_update_elem(&links, &key, &link, BPF_ANY);
}

/* A link is removed early, so that an app's calls cannot push a proxy's links out. */
static __always_inline void unlink(__u64 sk, struct caller *caller)
{
	__u64 key = caller->link;

	if (key)
		bpf_map_delete_elem(&links, &key);
	caller->link = 0;
	if (calls_resolver_client == sk)
		calls_resolver_client = 0;
}

/*
 * A callback's own events matter more, so these are left out of a ring that is half full. The
 * collector learns of the gap from the count in `conn`.
 */
static __u64 calls_shed;

static __always_inline struct call_event *begin(__u64 sk, struct caller *caller,
						enum call_news news)
{
	struct long_call_event *whole;
	struct call_event *event;

	if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > EVENT_RING_SIZE / 2) {
		ATOMIC_ADD(calls_shed, 1);
		return NULL;
	}
	if (caller->peer.is_unix || news == CALL_MEETS_PROCESS) {
		whole = ring_begin(EVENT_CALL, NULL, sizeof(*whole));
		if (whole && caller->peer.is_unix)
			unix_path((__u64)UNIX(sk, peer), whole->path);
		event = (struct call_event *)whole;
	} else {
		event = ring_begin(EVENT_CALL, NULL, sizeof(*event));
	}
	if (!event)
		return NULL;
	event->head.conn = calls_shed;
	event->news = news;
	event->tgid = caller->tgid;
	event->thread = caller->tid;
	event->socket = caller->inode;
	event->realm = caller->realm;
	event->peer = caller->peer;
	event->is_datagram = caller->is_datagram;
	return event;
}

static __always_inline enum call_sleep sleep_of(const struct thread *thread, __u64 slept_ns)
{
	if (!slept_ns)
		return CALL_SLEEP_NONE;
	if (thread->sleep_call == CALL_SELECT)
		return CALL_SLEEP_IN_LOOP;
	if (thread->sleep_call == CALL_POLL ||
	    (thread->sleep_call != CALL_NONE && thread->sleep_call <= CALL_CONNECT))
		return CALL_SLEEP_ON_SOCKET;
	return CALL_SLEEP_ELSEWHERE;
}

/*
 * TCP notes the jiffy in which its latest bytes came. Other sockets note nothing, so only the time
 * for which the thread slept, ready to be woken by an answer, is known to be the peer's.
 */
static __always_inline __u64 lateness_ns(__u64 sk, const struct caller *caller,
					 const struct call_event *event, __u64 slept_ns)
{
	__u64 elapsed_ns = event->head.mono_ns - caller->told_mono_ns;

	if (caller->is_tcp && !event->is_end) {
		__u32 jiffies =
			bpf_jiffies64() - READ_AS(inet_connection_sock, sk, icsk_ack.lrcvtime);

		return (__s32)jiffies > 1 ? (__u64)jiffies * settings.jiffy_ns : 0;
	}
	if (event->sleep == CALL_SLEEP_UNKNOWN)
		return 0;
	if (event->sleep == CALL_SLEEP_ELSEWHERE)
		return elapsed_ns;
	return slept_ns < elapsed_ns ? elapsed_ns - slept_ns : 0;
}

/* Tells of a step that the current thread takes. */
__noinline int calls_tell(__u64 sk, __u32 news, __u64 goroutine, bool is_end)
{
	struct caller *caller = caller_of(sk);
	struct thread *thread = thread_of(current_tid());

	if (!caller)
		return 0;
	bool is_same_thread = caller->tid == current_tid();

	caller->tgid = current_tgid();
	caller->tid = current_tid();
	struct call_event *event = begin(sk, caller, news);
	__u64 slept_ns = 0;

	if (!event)
		return 0;
	if (caller->is_go)
		event->thread = goroutine;
	if (thread && thread->serving) {
		__u64 total_ns = thread->downstream_ns + thread->blocked_ns +
				 thread->call_sleep_ns + thread->poll_sleep_ns;

		slept_ns = total_ns - caller->slept_ns;
		caller->slept_ns = total_ns;
		if (is_same_thread)
			event->sleep = sleep_of(thread, slept_ns);
	}
	event->is_end = is_end;
	if (news == CALL_HEARS)
		event->late_us = lateness_ns(sk, caller, event, slept_ns) / 1000;
	if (caller->is_tcp)
		event->received = caller->received = TCP(sk, bytes_received);
	caller->told_mono_ns = event->head.mono_ns;
	caller->news = news;
	caller->steps += caller->steps < OPENING_STEPS;
	ring_end(&event->head);
	return 0;
}

/* As thread_id does. Most threads that make calls have no `struct thread` to remember it in. */
static __always_inline void learn_runtime(struct caller *caller, __u64 sp, __u64 goroutine)
{
	__u64 stack[2] = {};

	if (caller->knows_runtime)
		return;
	bpf_probe_read_user(stack, sizeof(stack), (void *)goroutine);
	__u64 size = stack[1] - stack[0];

	caller->is_go = stack[0] <= sp && sp < stack[1] && size >= 2048 && size <= 1 << 30 &&
			!(size & (size - 1));
	caller->knows_runtime = true;
}

/* A datagram goes to the address that comes with it, or else to the one last connected to. */
__noinline int calls_aim(__u64 sk, __u64 name, __u32 call)
{
	struct caller *caller = caller_of(sk);
	struct {
		__u16 family;
		__be16 port;
		__be32 ipv4;
	} start = {};

	if (!caller)
		return 0;
	caller->peer = (struct event_address){};
	if (COMMON(sk, skc_dport)) {
		remote_endpoint(sk, &caller->peer);
		return 0;
	}
	if (call == CALL_SENDMSG || call == CALL_SENDMMSG)
		bpf_probe_read_user(&name, sizeof(name), (void *)name);
	else if (call != CALL_WRITE)
		return 0;
	bpf_probe_read_user(&start, sizeof(start), (void *)name);
	if (start.family == AF_INET)
		map_ipv4(&caller->peer, start.ipv4);
	else if (start.family == AF_INET6)
		bpf_probe_read_user(caller->peer.ip, 16, (char *)name + sizeof(start));
	else
		return 0;
	caller->peer.port = bpf_ntohs(start.port);
	return 0;
}

static __always_inline bool repeats(const struct caller *caller, enum call_news news,
				    __u64 within_ns)
{
	return caller->news == news && now_mono_ns() - caller->told_mono_ns < within_ns;
}

__noinline int calls_write(__u64 sk, __u64 sp, __u64 goroutine, __u64 name, __u32 call)
{
	struct caller *caller = find_or_learn(sk);

	if (!caller || caller->unanswered >= UNANSWERED_MAX ||
	    repeats(caller, CALL_ASKS, SAME_WRITE_NS))
		return 0;
	bool is_new = !caller->steps;

	learn_runtime(caller, sp, goroutine);
	if (caller->is_datagram)
		calls_aim(sk, name, call);
	else if (caller->is_tcp && COMMON(sk, skc_state) == TCP_SYN_SENT)
		return 0;
	caller->unanswered++;
	calls_tell(sk, CALL_ASKS, goroutine, false);
	if (is_new && !caller->is_datagram) {
		calls_link(sk);
		ATOMIC_ADD(link_epoch, 1);
	} else if (is_new && caller->peer.port == DNS_PORT && has_local_peer(sk)) {
		calls_resolver_client = sk;
	}
	return 0;
}

__noinline int calls_read(__u64 sk, __u64 sp, __u64 goroutine, long result)
{
	if (result == -EAGAIN || result == -EINTR || result <= -ERESTARTSYS)
		return 0;
	struct caller *caller = find_or_learn(sk);

	if (!caller || !(caller->peer.port || caller->peer.is_unix))
		return 0;
	caller->unanswered = 0;
	if (repeats(caller, CALL_HEARS, SAME_READ_NS) &&
	    (!caller->is_tcp || caller->steps == OPENING_STEPS ||
	     caller->received == (__u32)TCP(sk, bytes_received)))
		return 0;
	learn_runtime(caller, sp, goroutine);
	unlink(sk, caller);
	return calls_tell(sk, CALL_HEARS, goroutine, result <= 0);
}

__noinline int calls_close(__u64 sk, __u64 goroutine)
{
	struct caller *caller = caller_of(sk);

	if (!caller)
		return 0;
	if (caller->steps && caller->inode == socket_inode(sk))
		calls_tell(sk, CALL_CLOSES, goroutine, false);
	unlink(sk, caller);
	return bpf_map_delete_elem(&callers, &sk);
}

/* Tells of something that happens in an interrupt, or in another process. */
static __always_inline void tell_aside(__u64 sk, struct caller *caller, const enum call_news news)
{
	struct call_event *event = begin(sk, caller, news);

	if (!event)
		return;
	if (news == CALL_MEETS_PROCESS) {
		struct task_struct *leader =
			READ_AS(task_struct, bpf_get_current_task(), group_leader);

		bpf_core_read_str(((struct long_call_event *)event)->name, 16, &leader->comm);
	}
	ring_end(&event->head);
}

__noinline int calls_connect(__u64 sk, __u32 state)
{
	if (state == TCP_SYN_SENT) {
		if (!in_traced_app())
			return 0;
		calls_learn(sk);
		return calls_tell(sk, CALL_DIALS, 0, false);
	}
	struct caller *caller = caller_of(sk);

	if (!caller || caller->news != CALL_DIALS || caller->inode != socket_inode(sk))
		return 0;
	if (state == TCP_ESTABLISHED) {
		calls_link(sk);
		tell_aside(sk, caller, CALL_CONNECTED);
	} else {
		tell_aside(sk, caller, CALL_REFUSED);
	}
	return 0;
}

/* Below conn_add_server, Linux 6.1 has stack for only two small frames, so this calls nothing. */
__noinline int calls_meet(__u64 sk, bool is_edge)
{
	struct caller *caller = caller_of(sk);

	if (!caller)
		return 0;
	unlink(sk, caller);
	if (is_edge)
		tell_aside(sk, caller, CALL_MEETS_EDGE);
	else
		tell_aside(sk, caller, CALL_MEETS_PROCESS);
	return 0;
}

__noinline int calls_meet_resolver(__u64 server_sk)
{
	__u64 sk = calls_resolver_client;
	struct caller *caller = caller_of(sk);

	if (!caller || COMMON(server_sk, skc_num) != DNS_PORT ||
	    netns_of(server_sk) != caller->realm)
		return 0;
	__be32 bound = COMMON(server_sk, skc_rcv_saddr);

	if (!bound || bound == ip_word(caller->peer.ip, 3))
		calls_meet(sk, false);
	return 0;
}
