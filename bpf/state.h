/* What the BPF programs remember. Every map is bounded, and allocated at the start. */
#pragma once

#include "vmlinux/vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>
#include <stdbool.h>

#include "bpf/bodies.h"
#include "bpf/events.h"
#include "bpf/registers.h"

enum content {
	CONTENT_UNKNOWN,
	CONTENT_CLEAR,	 /* copied */
	CONTENT_CIPHER,	 /* read through the TLS library */
	CONTENT_FOREIGN, /* never copied */
};

enum {
	READS,
	WRITES
};

/* One of sendmmsg's or recvmmsg's: struct mmsghdr. */
struct message {
	__u64 name[2];
	__u64 iovecs, iovec_count;
	__u64 control[3];
	__u32 length, padding;
};

/* A traced socket. */
struct conn {
	__u64 id;
	__u32 inode;   /* tells a reused address from the socket that had it; 0 before accept */
	__u32 pending; /* see server_was_refused */
	__u64 upstream, flow, session;
	__u64 offset[2];
	__u64 read_mono_ns;
	struct bodies bodies;
	__u32 turn_offset; /* where the bytes last changed direction, to that of `turn` */
	__u32 ahead;	   /* bytes already sent to the ring that the socket has not taken yet */
	__u32 tgid, read_seq;
	__u32 resent; /* the socket's count of retransmissions, as last told */
	__u8 side, content, losses, tls_gaps, turn;
	bool is_unix, is_old, is_proxy, described, established, decrypted, linked, watched;
	bool was_reset, is_multipath, is_32_bit, is_full;
	bool is_other_flow; /* it is counted in other_flows */
};

enum layout {
	LAYOUT_FLAT,
	LAYOUT_VECTOR,	 /* struct iovec */
	LAYOUT_MESSAGES, /* struct mmsghdr */
};

/* Bytes in a process's memory. */
struct buffer {
	__u64 address; /* 0 where they never were there, as with sendfile */
	__u64 length;  /* or the number of iovecs, or of messages */
	__u8 layout;
};

struct iovec {
	__u64 base, length;
};

/* How far a buffer has been sent to the ring. */
struct copy {
	struct io_event event;
	struct iovec piece;
	__u64 next_iovec, next_message;
	__u64 skip_until, bulk_from;
	struct bodies bodies; /* the connection's, during a copy of its answers */
	__u32 iovecs_left, messages_left;
	__u32 message_left; /* bytes left in the current message */
	__u32 passed;	    /* leading bytes that were sent before */
	__u32 left, budget;
	/* The write has only begun, so a page may be absent. The copy then stops at that page. */
	bool early;
	bool is_at_edge;
	__u8 heads_left; /* that may still be looked at in this call */
};

/* The TLS library call that a thread or a goroutine is in. */
struct tls_state {
	__u64 session, buffer, count_address;
	__u64 sp, return_address;
	__u64 sk;	    /* the session's socket, if it is known */
	__u64 last_read_sk; /* ciphertext that no session has claimed yet */
	__u64 last_read_sp;
	__u8 call;
	bool used_socket;
};

enum thread_state {
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_ASLEEP
};

struct thread {
	struct tls_state tls;
	struct copy copy;
	__u64 regs; /* where the kernel saves this thread's registers, which never moves */
	__u64 write_sk, write_mono_ns; /* between a write's start and its end */
	__u64 write_sleep_ns;	       /* call_sleep_ns at that start */
	struct thread_times write_times;
	__u32 open_fd; /* the descriptor of its current read or write, plus 1; or 0 */

	__u64 since_mono_ns;
	__u64 kernel_ran_ns, kernel_queued_ns; /* the scheduler's totals as it left the CPU */
	__u64 runqueue_ns, downstream_ns, blocked_ns;
	__u64 call_sleep_ns, poll_sleep_ns; /* not yet known to be downstream or blocked */
	__u64 longest_wait_ns;
	__u64 asked_sk; /* was written to or is connecting, and has not answered */
	struct event_address asked;
	__u64 used_sk, used_mono_ns; /* its latest read or write since it rested */
	__u32 epoll;  /* the descriptor, plus 1, of its latest poll if that was an epoll */
	bool is_loop; /* see turn.bpf.c */
	__u8 state, sleep_call;
	bool passes_on; /* its process is_either, and it is passing a request on */
	bool serving, owes_answer, told_of_sleep, told_of_rest, is_go, knows_runtime;
};

struct process {
	__u64 tenant, cgroups; /* its key, and the struct css_set that it had then */
	__u32 pending;	       /* see server_was_refused */
	bool is_traced_proxy, noticed[2];
	bool is_either;	  /* a proxy for some requests and the app for others */
	__u8 apache_kind; /* as last known */
};

struct link {
	__u64 sk, id;
	__u32 tgid, netns_inode;
};

struct session {
	__u64 sk, id;
};

struct process_key {
	__u64 tgid, address;
};

struct syn_key {
	struct event_address client;
	__u32 seq;
};

struct syn {
	__u64 mono_ns;
	/* The first and the last namespace that it came to, and one where it met a full queue. */
	__u32 first_netns_inode, netns_inode, full_netns_inode;
	__u16 port; /* as it came to the last, before any redirect there */
	bool reported;
};

#define MAP(name, kind, key_type, value_type, entries)                                             \
	struct {                                                                                   \
		__uint(type, kind);                                                                \
		__uint(max_entries, entries);                                                      \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name __weak SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

/*
 * A full map forgets its oldest entry. The loader adds room for what each CPU sets aside, and the
 * kernel rounds the buckets up to a power of two, so the sizes are a little under one.
 */
#define LRU_MAP(name, ...) MAP(name, BPF_MAP_TYPE_LRU_HASH, __VA_ARGS__)

LRU_MAP(conns, __u64, struct conn, 30000); /* by struct sock */
LRU_MAP(flows, __u64, __u64, 30000);	   /* the conn that a packet is for; 0 if too old */
LRU_MAP(links, __u64, struct link, 7500);  /* upstream sockets, by what the other end can see */
LRU_MAP(syns, struct syn_key, struct syn, 7500);
LRU_MAP(sessions, struct process_key, struct session, 15000);
/* The calls that are no thread's current one: each goroutine's, and those of openssl.bpf.c. */
LRU_MAP(tls_calls, struct process_key, struct tls_state, 15000);

MAP(threads, BPF_MAP_TYPE_HASH, __u32, struct thread, 4096);
MAP(processes, BPF_MAP_TYPE_HASH, __u32, struct process, 8192);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, EVENT_RING_SIZE);
} ring __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536);
} notices __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct kernel_shared);
} shared __weak SEC(".maps");

extern const volatile struct settings settings;
extern __u64 last_conn_id;
/* The flows on no traced port: they were redirected, or lead to an upstream on another host. */
extern __u32 other_flows;
/* Grows whenever a link may have come for a socket that was in use. See untraced.h. */
extern __u32 link_epoch;
/* The attacher sets these. */
extern __u64 netns_cookie;  /* of settings.netns_inode, or 0 */
extern bool is_attached;    /* every program is attached */
extern bool lacks_listener; /* some listener of a traced port may not be in `listeners` */

/* In assembly, because a compiler may emit a fetch-and-add, which Linux 5.10 lacks. */
#define ATOMIC_ADD(counter, amount)                                                                \
	do {                                                                                       \
		if (sizeof(counter) == 8)                                                          \
			asm volatile("lock *(u64 *)(%0 + 0) += %1" ::"r"(&(counter)),              \
				     "r"((__s64)(amount))                                          \
				     : "memory");                                                  \
		else                                                                               \
			asm volatile("lock *(u32 *)(%0 + 0) += %1" ::"r"(&(counter)),              \
				     "r"((__s64)(amount))                                          \
				     : "memory");                                                  \
	} while (0)

/* `address` is evaluated apart, or CO-RE would look for its fields in the kernel's types too. */
#define READ_AS(type, address, ...)                                                                \
	({                                                                                         \
		struct type *source = (struct type *)(address);                                    \
		BPF_CORE_READ(source, __VA_ARGS__);                                                \
	})

static __always_inline __u64 least(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static __always_inline struct kernel_shared *shared_page(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&shared, &zero);
}

static __always_inline struct conn *conn_of(__u64 sk)
{
	return bpf_map_lookup_elem(&conns, &sk);
}

static __always_inline void count_lost_event(void)
{
	struct kernel_shared *page = shared_page();

	if (page)
		ATOMIC_ADD(page->lost_events, 1);
}

static __always_inline __u64 now_mono_ns(void)
{
	return bpf_ktime_get_ns() + settings.mono_offset_ns;
}

static __always_inline bool is_traced_port(__u16 port)
{
	for (__u32 i = 0; i < SETTINGS_PORTS_MAX && i < settings.port_count; i++)
		if (settings.ports[i] == port)
			return true;
	return false;
}

static __always_inline enum call call_of(__u64 number)
{
	return number < SETTINGS_CALLS_MAX ? settings.calls[number] : CALL_NONE;
}
