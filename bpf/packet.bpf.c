/* Packets as they reach the kernel, before the firewall and NAT. Only their headers are read. */
#include "bpf/listener.h"
#include "bpf/ring.h"
#include "bpf/socket.h"
#include "bpf/tenant.h"

#define REFUSALS_PER_SECOND 200
/* Tells a sender's repeat of a SYN, a second later, from a bridge showing one packet twice. */
#define SYN_REPEAT_NS 200000000
#define EXTENSIONS_MAX 8

enum {
	ETHER_IPV4 = 0x0800,
	ETHER_IPV6 = 0x86dd,
	ETHER_VLAN = 0x8100
};
enum {
	IPV6_HOP_BY_HOP = 0,
	IPV6_ROUTING = 43,
	IPV6_FRAGMENT = 44,
	IPV6_AUTHENTICATION = 51,
	IPV6_DESTINATION = 60
};
enum {
	FLAG_SYN = 0x02,
	FLAG_ACK = 0x10
};

struct ipv4_header {
	__u8 version_and_words, service;
	__be16 length, id, fragment;
	__u8 hops, protocol;
	__be16 checksum;
	__be32 source, destination;
};

struct ipv6_header {
	__be32 version_and_label;
	__be16 payload_length;
	__u8 protocol, hops;
	__u8 source[16], destination[16];
};

struct ipv6_extension {
	__u8 protocol, words;
	__be16 fragment;
};

struct tcp_header {
	__be16 source, destination;
	__be32 seq, ack;
	__u8 words, flags;
	__be16 window;
};

struct segment {
	struct syn_key key;
	struct address_key destination;
	__u32 length;
	__u16 port;
	bool is_syn, is_ipv4;
};

/* The attacher fills this in: the one namespace with a listener that has each address. */
MAP(addresses, BPF_MAP_TYPE_HASH, struct address_key, __u32, 1);

static __u64 refusal_second, refusals_sent;

enum parsed {
	NOT_TCP = 0,
	IS_TCP = 1,
	UNREADABLE = -1, /* its headers go on in pages that a program cannot reach */
};

/* Returns where the TCP header starts, counted from `start`; or NOT_TCP or UNREADABLE. */
__noinline int packet_skip_extensions(__u64 start, __u32 in_reach, __u32 protocol)
{
	__u32 offset = sizeof(struct ipv6_header);

	for (int i = 0; i < EXTENSIONS_MAX; i++) {
		struct ipv6_extension header;

		if (protocol == IPPROTO_TCP)
			return offset;
		if (protocol != IPV6_HOP_BY_HOP && protocol != IPV6_ROUTING &&
		    protocol != IPV6_FRAGMENT && protocol != IPV6_AUTHENTICATION &&
		    protocol != IPV6_DESTINATION)
			return NOT_TCP;
		if (offset + sizeof(header) > in_reach ||
		    bpf_probe_read_kernel(&header, sizeof(header), (void *)(start + offset)))
			return UNREADABLE;
		if (protocol == IPV6_FRAGMENT && bpf_ntohs(header.fragment) >> 3)
			return NOT_TCP;
		offset += 8 + header.words * (protocol == IPV6_AUTHENTICATION ? 4 : 8);
		protocol = header.protocol;
	}
	return UNREADABLE;
}

/* The IP header is at `start`, which is `offset` past the buffer's data. */
static __always_inline enum parsed parse(struct sk_buff *skb, __u64 start, int offset,
					 __u16 protocol, struct segment *segment)
{
	union {
		struct ipv4_header v4;
		struct ipv6_header v6;
	} ip;
	struct tcp_header tcp;
	/* A packet over 64 KB declares no length of its own. */
	__u32 size = skb->len - offset, in_reach = size - skb->data_len;
	int ip_size = sizeof(ip.v6);

	if ((protocol != ETHER_IPV4 && protocol != ETHER_IPV6) || size < sizeof(ip))
		return NOT_TCP;
	segment->is_ipv4 = protocol == ETHER_IPV4;
	if ((int)in_reach < (int)(segment->is_ipv4 ? sizeof(ip.v4) : sizeof(ip.v6)) ||
	    bpf_probe_read_kernel(&ip, sizeof(ip), (void *)start))
		return UNREADABLE;
	if (segment->is_ipv4) {
		if (ip.v4.protocol != IPPROTO_TCP || bpf_ntohs(ip.v4.fragment) & 0x1fff)
			return NOT_TCP;
		ip_size = (ip.v4.version_and_words & 15) * 4;
		if (ip.v4.length)
			size = bpf_ntohs(ip.v4.length);
		map_ipv4(&segment->key.client, ip.v4.source);
		segment->destination.ip[10] = segment->destination.ip[11] = 0xff;
		__builtin_memcpy(segment->destination.ip + 12, &ip.v4.destination, 4);
	} else {
		if (ip.v6.payload_length)
			size = bpf_ntohs(ip.v6.payload_length) + ip_size;
		if (ip.v6.protocol != IPPROTO_TCP)
			ip_size = packet_skip_extensions(start, in_reach, ip.v6.protocol);
		__builtin_memcpy(segment->key.client.ip, ip.v6.source, 16);
		__builtin_memcpy(segment->destination.ip, ip.v6.destination, 16);
	}
	if (ip_size <= 0)
		return ip_size;
	if (ip_size + sizeof(tcp) > in_reach)
		return skb->data_len ? UNREADABLE : NOT_TCP;
	if (ip_size == sizeof(ip.v4))
		__builtin_memcpy(&tcp, &ip.v4 + 1, sizeof(tcp));
	else if (bpf_probe_read_kernel(&tcp, sizeof(tcp), (void *)(start + ip_size)))
		return UNREADABLE;
	__u32 headers = ip_size + (tcp.words >> 4) * 4;

	segment->key.client.port = bpf_ntohs(tcp.source);
	segment->key.seq = bpf_ntohl(tcp.seq);
	segment->port = bpf_ntohs(tcp.destination);
	segment->is_syn = (tcp.flags & (FLAG_SYN | FLAG_ACK)) == FLAG_SYN;
	segment->length = size - headers;
	return size >= headers ? IS_TCP : NOT_TCP;
}

/* Reports a refused connection once. Past REFUSALS_PER_SECOND, refusals are only counted. */
static __always_inline void report(const struct segment *segment, struct syn *syn,
				   const enum refusal refusal, __u32 netns_inode)
{
	struct kernel_shared *page = shared_page();
	__u64 second = now_mono_ns() >> 30;

	if (!page || syn->reported)
		return;
	syn->reported = true;
	if (second != refusal_second) {
		refusal_second = second;
		refusals_sent = 0;
	}
	if (refusals_sent++ >= REFUSALS_PER_SECOND) {
		ATOMIC_ADD(page->refusals_unsent[refusal], 1);
		return;
	}
	struct refusal_event *event = ring_begin(EVENT_REFUSAL, NULL, sizeof(*event));

	if (event) {
		event->client = segment->key.client;
		event->refusal = refusal;
		event->tenant = tenant_of_port(netns_inode, segment->port);
		event->is_granted = tenant_port_is_granted(netns_inode, segment->port);
		ring_end(&event->head);
	}
}

/* The namespace that a packet is bound for, as far as its address shows. */
static __always_inline __u32 home_of(const struct segment *segment, __u32 netns_inode)
{
	__u32 *home = settings.netns_inode ? NULL
					   : bpf_map_lookup_elem(&addresses, &segment->destination);

	return home ? *home : netns_inode;
}

/* The SYN has come to another namespace: as a repeat to its first, or else from the one before. */
static __always_inline void follow_syn(struct syn *syn, __u32 netns_inode, __u16 port)
{
	if (netns_inode != syn->first_netns_inode) {
		struct server *passed = server_of(server_id(syn->netns_inode, syn->port));

		if (passed)
			passed->forwards = true;
		if (syn->full_netns_inode == syn->netns_inode)
			syn->full_netns_inode = 0;
	}
	syn->netns_inode = netns_inode;
	syn->port = port;
}

/* A SYN to any port is remembered, as a rule may yet redirect it to a traced one. */
static __always_inline void on_syn(const struct segment *segment, __u32 netns_inode, bool is_there)
{
	struct syn first = {.mono_ns = now_mono_ns(),
			    .first_netns_inode = netns_inode,
			    .netns_inode = netns_inode,
			    .port = segment->port};
	struct syn *syn = bpf_map_lookup_elem(&syns, &segment->key);

	if (!syn) {
		bpf_map_update_elem(&syns, &segment->key, &first, BPF_ANY);
		syn = bpf_map_lookup_elem(&syns, &segment->key);
	}
	if (syn && syn->netns_inode != netns_inode)
		follow_syn(syn, netns_inode, segment->port);
	if (!syn || !is_traced_port(segment->port))
		return;
	__u32 home = home_of(segment, netns_inode), id = server_id(home, segment->port);
	struct server *server = server_of(id);

	if (!server || server->admission < ADMISSION_PENDING)
		return;
	enum queue queue = listener_queue(id, segment->is_ipv4);
	bool is_repeat = first.mono_ns - syn->mono_ns > SYN_REPEAT_NS;

	is_there = is_there && home == netns_inode && !server->forwards;
	/* If it may get to another listener, only a repeat shows that the SYN was dropped. */
	if ((queue == QUEUE_ALL_FULL && is_there) || (syn->full_netns_inode == home && is_repeat))
		report(segment, syn, REFUSAL_BACKLOG, home);
	/* A bridge shows a repeat twice before it goes on. */
	if (queue != QUEUE_HAS_ROOM && (!is_repeat || !server->forwards))
		syn->full_netns_inode = home;
}

/* Whether a packet that is for no known connection may be for one that is yet to be adopted. */
static __always_inline bool is_awaited(const struct segment *segment, __u32 netns_inode)
{
	__u32 id = server_id(netns_inode, segment->port);

	if (!id || settings.netns_inode)
		return id;
	enum admission admission = server_admission(id);
	struct syn_key key = segment->key;

	if (admission)
		return admission >= ADMISSION_PENDING;
	key.seq -= !segment->is_syn;
	struct syn *syn = bpf_map_lookup_elem(&syns, &key);

	return syn && syn->netns_inode == netns_inode;
}

/* A packet for a macvlan interface is shown only once: at its parent, in the parent's namespace. */
static __always_inline bool is_macvlan_parent(struct net_device *device)
{
	return bpf_core_enum_value_exists(enum netdev_priv_flags, IFF_MACVLAN_PORT) &&
	       BPF_CORE_READ_BITFIELD_PROBED(device, priv_flags) &
		       bpf_core_enum_value(enum netdev_priv_flags, IFF_MACVLAN_PORT);
}

SEC("tp_btf/netif_receive_skb")
int BPF_PROG(packet_arrives, struct sk_buff *skb)
{
	__u32 netns_inode = skb->dev->nd_net.net->ns.inum;
	bool is_target = netns_inode == settings.netns_inode || !settings.netns_inode;
	bool may_be_target = is_target || is_macvlan_parent(skb->dev);
	__u16 protocol = bpf_ntohs(skb->protocol);
	struct segment segment = {};

	if (!may_be_target && !other_flows)
		return 0;
	__u64 data = (__u64)BPF_CORE_READ(skb, data);
	int offset = protocol == ETHER_VLAN ? 4 : 0;

	if (offset) {
		bpf_probe_read_kernel(&protocol, sizeof(protocol), (void *)(data + 2));
		protocol = bpf_ntohs(protocol);
	}
	enum parsed parsed = parse(skb, data + offset, offset, protocol, &segment);
	bool is_missed = parsed == UNREADABLE && is_target &&
			 (settings.netns_inode || listener_is_in(netns_inode));
	struct kernel_shared *page = is_missed ? shared_page() : NULL;

	if (page)
		ATOMIC_ADD(page->misses[MISS_PACKET], 1);
	if (parsed != IS_TCP)
		return 0;
	if (may_be_target && settings.netns_inode)
		netns_inode = settings.netns_inode;
	if (segment.is_syn && may_be_target)
		on_syn(&segment, netns_inode, is_target);
	bool is_traced = may_be_target && is_traced_port(segment.port);

	if (!segment.length || !(is_traced || other_flows))
		return 0;
	__u64 flow = flow_of(netns_inode, &segment.key.client, segment.port);
	__u64 *conn = bpf_map_lookup_elem(&flows, &flow);

	/* A connection whose SYN was not seen goes by its socket's namespace. */
	if (!conn && is_traced && !settings.netns_inode && is_macvlan_parent(skb->dev)) {
		__u64 own =
			flow_of(home_of(&segment, netns_inode), &segment.key.client, segment.port);

		conn = bpf_map_lookup_elem(&flows, &own);
		flow = conn ? own : flow;
	}
	if (!conn && !(is_traced && is_awaited(&segment, netns_inode)))
		return 0;
	struct packet_event *event = ring_begin(EVENT_PACKET, NULL, sizeof(*event));

	if (event) {
		event->head.conn = conn ? *conn : 0;
		event->head.flags = conn && !*conn ? EVENT_OLD : 0;
		event->flow = flow;
		event->seq = segment.key.seq + segment.is_syn;
		event->length = segment.length;
		ring_end(&event->head);
	}
	return 0;
}

SEC("tp_btf/kfree_skb")
int BPF_PROG(packet_dropped, struct sk_buff *skb, void *location, enum skb_drop_reason reason)
{
	struct segment segment = {};

	if (reason != bpf_core_enum_value(enum skb_drop_reason, SKB_DROP_REASON_NETFILTER_DROP) ||
	    !is_in_scope(BPF_CORE_READ(skb, dev, nd_net.net)))
		return 0;
	__u64 start = (__u64)BPF_CORE_READ(skb, head) + skb->network_header;

	if (parse(skb, start, start - (__u64)BPF_CORE_READ(skb, data), bpf_ntohs(skb->protocol),
		  &segment) != IS_TCP ||
	    !segment.is_syn)
		return 0;
	/* The table holds only incoming SYNs, so the drop of an outgoing one is ignored. */
	struct syn *syn = bpf_map_lookup_elem(&syns, &segment.key);

	if (!syn || !is_traced_port(segment.port))
		return 0;
	__u32 home = home_of(&segment, settings.netns_inode ?: syn->netns_inode);
	struct server *server = server_of(server_id(home, segment.port));

	if (settings.netns_inode || (server && server->admission >= ADMISSION_PENDING))
		report(&segment, syn, REFUSAL_FIREWALL, home);
	return 0;
}
