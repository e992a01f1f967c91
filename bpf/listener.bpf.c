#include "bpf/listener.h"
#include "bpf/descriptor.h"
#include "bpf/leader.h"
#include "bpf/process_events.h"

/* The kernel reports a change of state before it makes it. */
#define SETTLE_NS 1000000000

/* A server's listeners are in slots, because adding to a hash table claims one atomically. */
MAP(listeners, BPF_MAP_TYPE_HASH, struct listener_key, struct listener, 2 * SERVER_LISTENERS_MAX);

/* The attacher reads these. By the port's index: when a traced listener was last closed. */
__u64 listener_closed_mono_ns[SETTINGS_PORTS_MAX] = {};
__u32 listener_changes = 0;

static __always_inline struct listener *listener_in(__u32 server, __u32 slot)
{
	struct listener_key key = {server, slot};

	return bpf_map_lookup_elem(&listeners, &key);
}

/* Returns the listener's enum admission. Frees its slot if the kernel did not report its end. */
__noinline int listener_check(__u32 id, __u32 slot)
{
	struct listener_key key = {id, slot};
	struct listener *listener = bpf_map_lookup_elem(&listeners, &key);

	if (!listener)
		return ADMISSION_NONE;
	if ((COMMON(listener->sk, skc_state) == TCP_LISTEN && server_id_of(listener->sk) == id) ||
	    now_mono_ns() - listener->since_mono_ns < SETTLE_NS)
		return listener->admission;
	bpf_map_delete_elem(&listeners, &key);
	return ADMISSION_NONE;
}

/* Returns one more than the highest slot in use. */
__noinline int listener_slots(__u32 id)
{
	for (int slots = SERVER_LISTENERS_MAX; slots; slots--)
		if (listener_check(id, slots - 1))
			return slots;
	return 0;
}

/* Brings the server's entry in line with its listeners. Returns false if it has none. */
__noinline int listener_tally(__u32 id)
{
	struct server *server = server_of(id), fresh = {};
	__u32 slots = listener_slots(id), seen = 0;

	/* It has no branch, as the verifier would follow each one to the end of the loop. */
	for (__u32 slot = 0; slot < SERVER_LISTENERS_MAX && slot < slots; slot++)
		seen |= 1 << listener_check(id, slot);
	if (!slots)
		return false;
	if (!server) {
		bpf_map_update_elem(&servers, &id, &fresh, BPF_NOEXIST);
		server = server_of(id);
	}
	if (server) {
		server->slots = slots;
		server->admission = seen & 1 << ADMISSION_GRANTED   ? ADMISSION_GRANTED
				    : seen & 1 << ADMISSION_PENDING ? ADMISSION_PENDING
								    : ADMISSION_REFUSED;
	}
	return true;
}

/* Another CPU may add a listener just before the entry is deleted, so it is tallied once more. */
static __always_inline void review(__u32 id)
{
	if (!listener_tally(id) && !bpf_map_delete_elem(&servers, &id))
		listener_tally(id);
}

__noinline int listener_is_at(__u32 id, __u32 slot, __u64 sk)
{
	struct listener *listener = listener_in(id, slot);

	return listener && listener->sk == sk;
}

/* Returns the slot, or -1. */
__noinline int listener_find(__u32 id, __u64 sk)
{
	for (int slot = 0; slot < SERVER_LISTENERS_MAX; slot++)
		if (listener_is_at(id, slot, sk))
			return slot;
	return -1;
}

__noinline int listener_claim(__u32 id, __u32 slot, __u64 sk, __u32 pid, __u32 admission)
{
	struct listener_key key = {id, slot};

	if (bpf_map_lookup_elem(&listeners, &key))
		return false;
	struct listener listener = {
		.sk = sk,
		.since_mono_ns = now_mono_ns(),
		.netns_inode = netns_of(sk),
		.inode = SOCK(sk, sk_socket, file, f_inode, i_ino),
		.pid = pid,
		.port = COMMON(sk, skc_num),
		.admission = admission,
	};

	return !bpf_map_update_elem(&listeners, &key, &listener, BPF_NOEXIST);
}

__noinline int listener_place(__u32 id, __u64 sk, __u32 pid, __u32 admission)
{
	for (__u32 slot = 0; slot < SERVER_LISTENERS_MAX; slot++)
		if (listener_claim(id, slot, sk, pid, admission))
			return true;
	return false;
}

static __always_inline bool add(__u32 id, __u64 sk, __u32 pid, enum admission admission)
{
	if (!id || listener_find(id, sk) >= 0)
		return false;
	bool is_added = listener_place(id, sk, pid, admission);

	listener_tally(id);
	ATOMIC_ADD(listener_changes, 1);
	/* Where every namespace is in scope, a server that does not fit is not traced. */
	if (!settings.netns_inode && !server_of(id))
		count_lost_event();
	return is_added;
}

__noinline int listener_holder(void)
{
	return visible_pid(current_leader());
}

__noinline int listener_add(__u64 sk)
{
	__u32 id = server_id_of(sk);

	return id && add(id, sk, listener_holder(),
			 settings.netns_inode ? ADMISSION_GRANTED : ADMISSION_PENDING);
}

__noinline int listener_remove(__u64 sk)
{
	static const struct process_notice of_nobody;
	struct listener_key key = {.server = server_id_of(sk)};

	if (!key.server)
		return 0;
	key.slot = listener_find(key.server, sk);
	struct listener *listener = bpf_map_lookup_elem(&listeners, &key);

	if (listener && listener->admission == ADMISSION_GRANTED)
		listener_closed_mono_ns[~key.server % SETTINGS_PORTS_MAX] = now_mono_ns();
	bpf_map_delete_elem(&listeners, &key);
	review(key.server);
	ATOMIC_ADD(listener_changes, 1);
	bpf_ringbuf_output(&notices, (void *)&of_nobody, sizeof(of_nobody), 0);
	return 0;
}

enum {
	SOME_HAS_ROOM = 1,
	SOME_IS_FULL = 2
};

__noinline int listener_state(__u32 id, __u32 slot, bool is_ipv4)
{
	struct listener *listener = listener_in(id, slot);
	__u64 sk = listener ? listener->sk : 0;

	if (!listener || COMMON(sk, skc_num) != listener->port ||
	    COMMON(sk, skc_state) != TCP_LISTEN)
		return 0;
	if (COMMON(sk, skc_family) == AF_INET
		    ? !is_ipv4
		    : is_ipv4 &&
			      BPF_CORE_READ_BITFIELD_PROBED((struct sock_common *)sk, skc_ipv6only))
		return 0;
	return SOCK(sk, sk_ack_backlog) > SOCK(sk, sk_max_ack_backlog) ? SOME_IS_FULL
								       : SOME_HAS_ROOM;
}

__noinline int listener_queue(__u32 id, bool is_ipv4)
{
	struct server *server = server_of(id);
	__u32 slots = server ? server->slots : 0;
	int seen = 0;

	for (__u32 slot = 0; slot < SERVER_LISTENERS_MAX && slot < slots; slot++)
		seen |= listener_state(id, slot, is_ipv4);
	if (!(seen & SOME_IS_FULL))
		return QUEUE_HAS_ROOM;
	return seen & SOME_HAS_ROOM ? QUEUE_SOME_FULL : QUEUE_ALL_FULL;
}

__noinline int listener_is_in(__u32 netns_inode)
{
	for (__u32 i = 0; i < SETTINGS_PORTS_MAX && i < settings.port_count; i++)
		if (server_admission(server_id(netns_inode, settings.ports[i])) >=
		    ADMISSION_PENDING)
			return true;
	return false;
}

/*
 * Records a listener that is older than the attach, and returns whether it is in the table. This
 * program is attached to nothing: the attacher runs it with an O_PATH descriptor of the socket, its
 * holder and its verdict. The kernel's TCP iterator could find listeners too, but has had a
 * use-after-free.
 */
SEC("raw_tp")
int listener_shown(struct bpf_raw_tracepoint_args *context)
{
	__u64 inode = PEEK(file, file_of(context->args[0]), f_inode);
	__u64 socket = inode - bpf_core_field_offset(struct socket_alloc, vfs_inode) +
		       bpf_core_field_offset(struct socket_alloc, socket);
	__u64 sk = sk_of_socket(socket);
	__u32 id = server_id_of(sk);

	add(id, sk, context->args[1], context->args[2]);
	return listener_find(id, sk) >= 0;
}

/* The attacher runs this with a listener's key and since_mono_ns, then a holder and a verdict. */
SEC("raw_tp")
int listener_judged(struct bpf_raw_tracepoint_args *context)
{
	__u32 id = context->args[0];
	struct listener *listener = listener_in(id, context->args[1]);

	if (listener && listener->since_mono_ns == context->args[2]) {
		listener->pid = context->args[3];
		listener->admission = context->args[4];
	}
	review(id);
	return 0;
}

/* The attacher runs this for each server, which mends what a skipped program or a race has left. */
SEC("raw_tp")
int server_reviewed(struct bpf_raw_tracepoint_args *context)
{
	review(context->args[0]);
	return 0;
}
