/* Who listens on the traced ports: whether each is traced, and whether its accept queue is full. */
#pragma once

#include "bpf/socket.h"

#include "bpf/listener_events.h"

enum queue {
	QUEUE_HAS_ROOM,
	QUEUE_SOME_FULL,
	QUEUE_ALL_FULL
};

MAP(servers, BPF_MAP_TYPE_HASH, __u32, struct server, SETTINGS_PORTS_MAX);

/*
 * The key of a server, or 0 for a port that is not traced. The kernel numbers its namespaces within
 * a range of 2^28, which leaves four bits for the port.
 */
static __always_inline __u32 server_id(__u32 netns_inode, __u16 port)
{
	_Static_assert(SETTINGS_PORTS_MAX <= 16, "a port's index must fit in four bits");
	for (__u32 i = 0; i < SETTINGS_PORTS_MAX && i < settings.port_count; i++)
		if (settings.ports[i] == port)
			return ~(netns_inode << 4 | i);
	return 0;
}

static __always_inline struct server *server_of(__u32 id)
{
	return bpf_map_lookup_elem(&servers, &id);
}

static __always_inline enum admission server_admission(__u32 id)
{
	struct server *server = server_of(id);

	return server ? server->admission : ADMISSION_NONE;
}

/* `pending` names the server for whose sake something is traced. It is cleared once that is due. */
static __always_inline bool server_was_refused(__u32 *pending)
{
	enum admission admission = *pending ? server_admission(*pending) : ADMISSION_NONE;

	if (admission == ADMISSION_GRANTED)
		*pending = 0;
	return admission == ADMISSION_REFUSED;
}

/* A namespace's inode passes to a later one, and its cookie does not. */
static __always_inline bool is_in_scope(struct net *net)
{
	if (!settings.netns_inode)
		return true;
	if (BPF_CORE_READ(net, ns.inum) != settings.netns_inode)
		return false;
	return !bpf_core_field_exists(net->net_cookie) || !netns_cookie ||
	       BPF_CORE_READ(net, net_cookie) == netns_cookie;
}

/* The server that a listening or accepted TCP socket is of; or 0 if none there can be traced. */
static __always_inline __u32 server_id_of(__u64 sk)
{
	__u32 id = server_id(netns_of(sk), COMMON(sk, skc_num));

	return id && is_in_scope(COMMON(sk, skc_net.net)) ? id : 0;
}

/* Adds a listener that the current process holds. Returns whether it is new in the table. */
int listener_add(__u64 sk);
int listener_remove(__u64 sk);

/* Returns an enum queue, over the server's listeners that such a SYN could reach. */
int listener_queue(__u32 id, bool is_ipv4);

/* Whether a traced server listens in this namespace, on any port. */
int listener_is_in(__u32 netns_inode);
