#include "bpf/listener.h"
#include "bpf/descriptor.h"
#include "bpf/socket.h"

#define LISTENERS_MAX 128

/* By slot. It is a hash table because adding to one claims a slot atomically. */
MAP(listeners, BPF_MAP_TYPE_HASH, __u32, __u64, LISTENERS_MAX);
static __u32 listener_count;

static __always_inline __u64 listener_in(__u32 slot)
{
	__u64 *sk = bpf_map_lookup_elem(&listeners, &slot);

	return sk ? *sk : 0;
}

/* Frees the socket's slot if it no longer listens. Returns whether it was in that slot. */
__noinline int listener_keep(__u32 slot, __u64 sk, bool is_listening)
{
	if (listener_in(slot) != sk)
		return false;
	if (!is_listening)
		bpf_map_delete_elem(&listeners, &slot);
	return true;
}

__noinline int listener_claim(__u32 slot, __u64 sk)
{
	if (bpf_map_update_elem(&listeners, &slot, &sk, BPF_NOEXIST))
		return false;
	if (slot >= listener_count)
		listener_count = slot + 1;
	return true;
}

__noinline int listener_set(__u64 sk, bool is_listening)
{
	is_listening = is_listening && is_traced_port(COMMON(sk, skc_num)) &&
		       netns_of(sk) == settings.netns_inode;
	for (__u32 i = 0; sk && i < LISTENERS_MAX && i < listener_count; i++)
		if (listener_keep(i, sk, is_listening) && is_listening)
			return true;
	for (__u32 i = 0; is_listening && i < LISTENERS_MAX; i++)
		if (listener_claim(i, sk))
			return true;
	return false;
}

enum {
	SOME_HAS_ROOM = 1,
	SOME_IS_FULL = 2
};

__noinline int listener_state(__u32 slot, __u16 port, bool is_ipv4)
{
	__u64 sk = listener_in(slot);

	if (!sk || COMMON(sk, skc_num) != port || COMMON(sk, skc_state) != TCP_LISTEN)
		return 0;
	if (COMMON(sk, skc_family) == AF_INET
		    ? !is_ipv4
		    : is_ipv4 &&
			      BPF_CORE_READ_BITFIELD_PROBED((struct sock_common *)sk, skc_ipv6only))
		return 0;
	return SOCK(sk, sk_ack_backlog) > SOCK(sk, sk_max_ack_backlog) ? SOME_IS_FULL
								       : SOME_HAS_ROOM;
}

__noinline int listener_queue(__u16 port, bool is_ipv4)
{
	int seen = 0;

	for (__u32 i = 0; i < LISTENERS_MAX && i < listener_count; i++)
		seen |= listener_state(i, port, is_ipv4);
	if (!(seen & SOME_IS_FULL))
		return QUEUE_HAS_ROOM;
	return seen & SOME_HAS_ROOM ? QUEUE_SOME_FULL : QUEUE_ALL_FULL;
}

/*
 * Records a listener that is older than the attach. This program is attached to nothing: the
 * attacher runs it with an O_PATH descriptor of the socket. The kernel's TCP iterator could find
 * listeners too, but has had a use-after-free.
 */
SEC("raw_tp")
int listener_shown(struct bpf_raw_tracepoint_args *context)
{
	__u64 inode = PEEK(file, file_of(context->args[0]), f_inode);
	__u64 socket = inode - bpf_core_field_offset(struct socket_alloc, vfs_inode) +
		       bpf_core_field_offset(struct socket_alloc, socket);

	return listener_set(sk_of_socket(socket), true);
}
