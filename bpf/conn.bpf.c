/* Decides which sockets are on the traced path. No byte of any other socket is ever copied. */
#include "bpf/conn.h"
#include "bpf/calls.h"
#include "bpf/listener.h"
#include "bpf/ring.h"
#include "bpf/socket.h"
#include "bpf/tenant.h"

#define ID_TRIES 32

/*
 * Returns a new id, or 0. Linux 5.10 has no fetch-and-add, so an id is taken only if the counter
 * moved by exactly this caller's step.
 */
__noinline long conn_new_id(void)
{
	for (int i = 0; i < ID_TRIES; i++) {
		__u64 id = *(volatile __u64 *)&last_conn_id + 1;

		ATOMIC_ADD(last_conn_id, 1);
		if (*(volatile __u64 *)&last_conn_id == id)
			return id;
	}
	count_lost_event();
	return 0;
}

static __always_inline struct conn *conn_add(__u64 sk, struct conn *fresh)
{
	fresh->id = conn_new_id();
	if (!fresh->id)
		return NULL;
	fresh->is_multipath = !fresh->is_unix && is_subflow(sk);
	bpf_map_update_elem(&conns, &sk, fresh, BPF_ANY);
	return conn_of(sk);
}

static __always_inline struct open_event *begin_open(struct conn *conn, bool is_old)
{
	struct open_event *event = ring_begin(EVENT_OPEN, conn, sizeof(*event));

	conn->described = event != NULL;
	conn->tgid = 0;
	if (event) {
		event->head.flags |= is_old ? EVENT_OLD : 0;
		event->upstream = conn->upstream;
		event->flow = conn->flow;
		event->read_seq = conn->read_seq;
		event->side = conn->side;
		event->client.is_unix = event->server.is_unix = conn->is_unix;
	}
	return event;
}

__noinline int conn_describe(__u64 sk, struct conn *conn, __u32 found, __u64 syn_mono_ns)
{
	struct open_event *event = conn ? begin_open(conn, found == FOUND_IN_USE) : NULL;

	if (!event)
		return 0;
	bool is_client = conn->side == SIDE_UPSTREAM;

	event->syn_mono_ns = syn_mono_ns;
	/* Until a socket first sends, its time of last sending is that of its handshake's end. */
	if (found == FOUND_AT_ACCEPT && !conn->is_unix)
		event->age_ns =
			(__u64)((__u32)bpf_jiffies64() - TCP(sk, lsndtime)) * settings.jiffy_ns;
	__u64 server_sk = is_client && conn->is_unix ? (__u64)UNIX(sk, peer) : sk;

	event->realm = realm_of(server_sk, conn->is_unix);
	if (conn->side == SIDE_EDGE) {
		__u16 port = COMMON(sk, skc_num);

		event->tenant = tenant_of_port(event->realm, port);
		event->is_granted = tenant_port_is_granted(event->realm, port);
	}
	if (conn->is_unix) {
		unix_path(server_sk, event->path);
	} else {
		local_endpoint(sk, is_client ? &event->client : &event->server);
		remote_endpoint(sk, is_client ? &event->server : &event->client);
	}
	ring_end(&event->head);
	return 0;
}

/* The socket has no peer yet, so the address is the one that was passed to connect. */
static __always_inline void describe_connect(struct conn *conn, const __u8 *address, __u64 length)
{
	struct open_event *event = begin_open(conn, false);
	struct {
		__u16 family;
		__be16 port;
		__be32 ipv4;
	} start = {};

	if (!event)
		return;
	bpf_probe_read_user(&start, sizeof(start), address);
	length -= sizeof(start.family);
	barrier_var(length);
	if (start.family == AF_UNIX && length <= EVENT_PATH_SIZE)
		bpf_probe_read_user(event->path, length, address + sizeof(start.family));
	else if (start.family == AF_INET)
		map_ipv4(&event->server, start.ipv4);
	else if (start.family == AF_INET6)
		bpf_probe_read_user(event->server.ip, 16, address + sizeof(start));
	if (!conn->is_unix)
		event->server.port = bpf_ntohs(start.port);
	ring_end(&event->head);
}

/* Returns false for anything but a TCP or unix stream. */
static __always_inline bool find_transport(__u64 sk, bool *is_unix)
{
	__u16 family = COMMON(sk, skc_family);

	*is_unix = family == AF_UNIX;
	if (SOCK(sk, sk_type) != SOCK_STREAM)
		return false;
	return *is_unix ||
	       ((family == AF_INET || family == AF_INET6) && SOCK(sk, sk_protocol) == IPPROTO_TCP);
}

/*
 * An accepted unix socket inherits its listener's name. An accepted TCP socket inherits its backlog
 * and, as that may be 0, is also recognised by its port.
 */
static __always_inline bool is_accepted(__u64 sk, bool is_unix)
{
	if (is_unix)
		return UNIX(sk, addr) != NULL;
	return SOCK(sk, sk_max_ack_backlog) || is_traced_port(COMMON(sk, skc_num));
}

static __always_inline struct link *find_link(__u64 sk, bool is_unix)
{
	__u64 key = is_unix ? (__u64)UNIX(sk, peer) : tcp_link_key(sk, false);
	struct link *link = bpf_map_lookup_elem(&links, &key);

	/* A unix key is an address, which may since have passed to another process's socket. */
	if (link && is_unix &&
	    BPF_CORE_READ((struct sock *)sk, sk_peer_pid, numbers[0].nr) != (int)link->tgid)
		return NULL;
	/*
	 * First sequence numbers come from the addresses and the clock, so the loopback connections
	 * of two namespaces can have the same.
	 */
	if (link && !is_unix && link->netns_inode != netns_of(sk) && has_local_peer(sk))
		return NULL;
	return link;
}

/* Linux 6.1 takes a map's keys and values from the stack, but not from a function's argument. */
static __always_inline void add_flow(struct conn *conn, __u64 flow, bool is_other)
{
	__u64 id = conn->id;

	if (is_other && !conn->is_other_flow) {
		conn->is_other_flow = true;
		ATOMIC_ADD(other_flows, 1);
	}
	conn->flow = flow;
	conn->watched = true;
	bpf_map_update_elem(&flows, &flow, &id, BPF_ANY);
}

/*
 * Returns when the connection's first SYN came, or 0. Its packets are stamped in the last namespace
 * that showed its SYN. With macvlan, ipvlan or a redirect by BPF, that is not the socket's own.
 */
static __always_inline __u64 find_flow(__u64 sk, struct conn *conn)
{
	struct syn_key key = {.seq = first_received_seq(sk) - 1};

	remote_endpoint(sk, &key.client);
	struct syn *syn = bpf_map_lookup_elem(&syns, &key);
	__u64 syn_mono_ns = syn ? syn->mono_ns : 0;
	__u32 netns_inode = syn && !has_local_peer(sk) ? syn->netns_inode : netns_of(sk);

	add_flow(conn, flow_of(netns_inode, &key.client, syn ? syn->port : COMMON(sk, skc_num)),
		 syn && !is_traced_port(syn->port));
	bpf_map_delete_elem(&syns, &key);
	return syn_mono_ns;
}

/* The attacher marks every older connection of a traced port, and this one is not at the edge. */
__noinline long conn_unmark(__u64 sk)
{
	struct event_address client = {};

	remote_endpoint(sk, &client);
	__u64 flow = flow_of(netns_of(sk), &client, COMMON(sk, skc_num));
	__u64 *owner = bpf_map_lookup_elem(&flows, &flow);

	if (owner && !*owner)
		bpf_map_delete_elem(&flows, &flow);
	return flow;
}

/* Returns 0 if the socket is no traced server's, else 1 and above that its conn's `pending`. */
__noinline long conn_admit(__u64 sk, bool is_old)
{
	__u32 id = server_id_of(sk);
	enum admission admission = id ? server_admission(id) : ADMISSION_NONE;

	if (id && (settings.netns_inode || admission == ADMISSION_GRANTED))
		return 1;
	/* An older connection may be of a listener that was refused. */
	return admission == ADMISSION_PENDING && !is_old ? (__u64)id << 32 | 1 : 0;
}

__noinline int conn_add_server(__u64 sk, __u32 found, __u32 just_read)
{
	struct conn fresh = {.is_old = found == FOUND_IN_USE, .established = true};

	if (!find_transport(sk, &fresh.is_unix)) {
		if (calls_resolver_client)
			calls_meet_resolver(sk);
		return 0;
	}
	if (fresh.is_old && !is_accepted(sk, fresh.is_unix))
		return 0;
	struct link *link = find_link(sk, fresh.is_unix);
	__u64 admitted = fresh.is_unix ? 0 : conn_admit(sk, fresh.is_old);

	fresh.pending = admitted >> 32;
	struct conn *upstream = link ? conn_of(link->sk) : NULL;

	if (link && upstream && upstream->id != link->id)
		upstream = NULL;
	if (upstream && server_was_refused(&upstream->pending))
		link = NULL;
	if (link && link->id != CALL_LINK_ID) {
		fresh.pending = 0;
		if (upstream) {
			upstream->linked = true;
			fresh.pending = upstream->pending;
		}
		struct server *proxy = fresh.pending ? server_of(fresh.pending) : NULL;

		if (proxy)
			proxy->has_passed_on = true;
		if (admitted && found != FOUND_ESTABLISHING)
			fresh.flow = conn_unmark(sk);
		fresh.side = SIDE_INNER;
		fresh.upstream = link->id;
	} else if (!admitted) {
		/* A connection is established in an interrupt, where the process is unrelated. */
		if (link && found != FOUND_ESTABLISHING)
			calls_meet(link->sk, false);
		return 0;
	} else if (link) {
		calls_meet(link->sk, true);
	}
	if (!fresh.is_unix) {
		fresh.read_seq = TCP(sk, copied_seq) - just_read;
		/* A full accept queue has the SYN-ACK sent again too, so that is left out. */
		fresh.resent = TCP(sk, total_retrans) - TCP(sk, dsack_dups);
	}
	return conn_add(sk, &fresh) != NULL;
}

__noinline int conn_announce_server(__u64 sk, __u32 found)
{
	struct conn *conn = conn_of(sk);

	if (!conn)
		return 0;
	conn_describe(sk, conn, found, conn->side == SIDE_EDGE ? find_flow(sk, conn) : 0);
	return 1;
}

static __always_inline void add_link(__u64 sk, struct conn *conn)
{
	struct link link = {sk, conn->id, conn->is_unix ? current_tgid() : 0, netns_of(sk)};
	__u64 key = conn->is_unix ? sk : tcp_link_key(sk, true);

	bpf_map_update_elem(&links, &key, &link, BPF_ANY);
}

__noinline int conn_unlink(__u64 sk, bool is_unix)
{
	__u64 key = is_unix ? sk : tcp_link_key(sk, true);

	return bpf_map_delete_elem(&links, &key);
}

__noinline int conn_adopt_client(__u64 sk, __u64 address, __u32 address_length)
{
	struct conn fresh = {.side = SIDE_UPSTREAM, .is_old = !address, .established = !address};
	struct process *process = current_process();

	fresh.pending = process ? process->pending : 0;
	if (!find_transport(sk, &fresh.is_unix) || (!address && is_accepted(sk, fresh.is_unix)))
		return 0;
	/* A proxy's own processes talk over socket pairs, which have no name at either end. */
	if (!address && fresh.is_unix && !is_accepted((__u64)UNIX(sk, peer), true))
		return 0;
	if (!address && !fresh.is_unix)
		fresh.read_seq = TCP(sk, copied_seq);
	struct conn *conn = conn_add(sk, &fresh);

	if (!conn)
		return 0;
	if (!address || conn->is_unix)
		add_link(sk, conn);
	if (!address)
		ATOMIC_ADD(link_epoch, 1);
	if (address)
		describe_connect(conn, (const __u8 *)address, address_length);
	else
		conn_describe(sk, conn, FOUND_IN_USE, 0);
	return 1;
}

__noinline int conn_established(__u64 sk, struct conn *conn)
{
	if (!conn || conn->established)
		return 0;
	conn->established = true;
	if (!conn->is_unix) {
		conn->read_seq = first_received_seq(sk);
		add_link(sk, conn);
	}
	struct established_event *event = ring_begin(EVENT_ESTABLISHED, conn, sizeof(*event));

	if (!event)
		return 0;
	if (conn->is_unix)
		event->realm = realm_of((__u64)UNIX(sk, peer), true);
	else
		local_endpoint(sk, &event->client);
	ring_end(&event->head);
	return 0;
}

__noinline int conn_watch(__u64 sk, struct conn *conn)
{
	struct event_address server = {};

	if (!conn)
		return 0;
	remote_endpoint(sk, &server);
	add_flow(conn, flow_of(netns_of(sk), &server, COMMON(sk, skc_num)), true);
	return 0;
}

__noinline int conn_touch(__u64 sk, struct conn *conn, bool accepted)
{
	struct kernel_shared *page = shared_page();

	if (!conn || !page)
		return 0;
	struct conn_hint *hint = &page->hints[conn->id % HINT_SLOTS];

	if (hint->describe && hint->conn == conn->id) {
		hint->describe = false;
		conn->described = false;
	}
	if (!conn->described)
		conn_describe(sk, conn, FOUND_IN_USE, 0);
	if (conn->tgid == current_tgid())
		return 0;
	struct process *process = current_process();
	bool was_settled =
		process && !process->pending && (process->noticed[0] || process->noticed[1]);

	process_describe(conn, accepted, tenant_current());
	process = current_process();
	if (process && !was_settled && conn->side != SIDE_UPSTREAM)
		process->pending = conn->pending;
	return 0;
}

__noinline int conn_unwatch(struct conn *conn)
{
	if (!conn)
		return 0;
	__u64 flow = conn->flow;
	__u64 *flow_owner = conn->watched ? bpf_map_lookup_elem(&flows, &flow) : NULL;

	if (flow_owner && *flow_owner == conn->id)
		bpf_map_delete_elem(&flows, &flow);
	return 0;
}

__noinline int conn_forget(__u64 sk, struct conn *conn, __u16 flags)
{
	if (!conn)
		return 0;
	bool is_other_flow = conn->is_other_flow;

	conn_unwatch(conn);
	ring_note(EVENT_GONE, conn, flags);
	/* Two CPUs may forget it at once, and only one deletes it. */
	if (!bpf_map_delete_elem(&conns, &sk) && is_other_flow)
		ATOMIC_ADD(other_flows, -1);
	return 0;
}
