/* All that the BPF programs and user space share: settings, events, and one page of counters. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define EVENT_RING_SIZE (4 << 20)
#define EVENT_BYTES_MAX 16384
#define EVENT_ANSWER_BYTES 4096 /* of an answer's body at the edge are copied, at least */
#define EVENT_ID_MAX 256
#define EVENT_PATH_SIZE 108

enum event_type {
	EVENT_OPEN = 1,	   /* open_event */
	EVENT_OWNER,	   /* owner_event, in process_events.h */
	EVENT_ESTABLISHED, /* established_event, of an upstream connection */
	EVENT_READ,	   /* io_event, and the bytes if EVENT_CAPTURED */
	EVENT_WRITE,	   /* likewise */
	EVENT_HANDSHAKE,   /* a TLS library's handshake function returned */
	EVENT_PEER_FIN,
	EVENT_PEER_RESET, /* or a connect that failed */
	EVENT_SHUTDOWN,	  /* our side will write no more */
	EVENT_GONE,	  /* the socket is freed */
	EVENT_PACKET,	  /* packet_event */
	EVENT_REFUSAL,	  /* refusal_event */
	EVENT_PROBE,	  /* probe_event, and the id if EVENT_HAS_ID */
	EVENT_WAIT,	  /* wait_event */
	EVENT_WORKER,	  /* worker_event */
	EVENT_WIRE,	  /* wire_event */
	EVENT_STILL_OPEN, /* an edge connection, as the trace ends */
	EVENT_CALL,	  /* call_event, in calls_event.h */
	EVENT_APP,	  /* app_event, in app_events.h */
	EVENT_CHILD,	  /* child_event, likewise */
	EVENT_TURN,	  /* turn_event, in turn_event.h */
	EVENT_ROLE,	  /* role_event */
	EVENT_TYPE_COUNT,
};

enum event_flag {
	EVENT_OLD = 1 << 0,	  /* OPEN: its start was not seen. PACKET: of such a connection */
	EVENT_ACCEPTED = 1 << 1,  /* OWNER: by accept, at this time */
	EVENT_GO = 1 << 2,	  /* OWNER: threads are goroutines */
	EVENT_CAPTURED = 1 << 3,  /* READ, WRITE */
	EVENT_DECRYPTED = 1 << 4, /* READ, WRITE: plaintext from a TLS library */
	EVENT_OPAQUE = 1 << 5,	  /* READ, WRITE: ciphertext, or a protocol that is not read */
	EVENT_BOUND = 1 << 6,	  /* a TLS session is bound to the socket */
	EVENT_SUCCEEDED = 1 << 7, /* HANDSHAKE */
	EVENT_BYPASSED = 1 << 8,  /* GONE: bytes were consumed with no system call */
	EVENT_HAS_ID = 1 << 9,	  /* PROBE */
	EVENT_USDT = 1 << 10,	  /* PROBE */
	EVENT_BUILT_IN = 1 << 11, /* PROBE: not one that the user named */
	EVENT_SPLICED = 1 << 12, /* READ: the bytes went to a pipe, and never were in the process */
	EVENT_32_BIT = 1 << 13,	 /* GONE: a 32-bit program closed it */
	/* These two are for an edge connection, on PEER_FIN to GONE and on STILL_OPEN. */
	EVENT_HOLE = 1 << 14, /* some of the peer's bytes are missing, and later ones have come */
	EVENT_UNHEARD =
		1 << 15, /* ours were sent again after a timeout, and are still not acknowledged */
};

struct event_head {
	__u64 mono_ns;
	__u64 conn; /* never reused; 0 where there is none */
	__u32 lost; /* kernel_shared.lost_events, so that a loss has a place in the stream */
	__u16 flags;
	__u8 type;
	__u8 conn_losses; /* changes when an event of this connection was lost */
};

enum conn_side {
	SIDE_EDGE,     /* accepted on a traced port */
	SIDE_UPSTREAM, /* opened by a proxy */
	SIDE_INNER,    /* the accepted end of an upstream connection */
	SIDE_COUNT,
};

struct event_address {
	__u8 ip[16]; /* IPv4 is mapped */
	__u16 port;
	__u16 is_unix;
};

/* Names the packets that come to one socket. The local address is left out, as NAT changes it. */
static inline __attribute__((always_inline)) __u64
flow_of(__u32 netns_inode, const struct event_address *remote, __u16 port)
{
	const __u64 odd = 0x9e3779b97f4a7c15;
	__u64 ip[2], hash;

	__builtin_memcpy(ip, remote->ip, sizeof(ip));
	hash = ((__u64)netns_inode << 32 | (__u32)remote->port << 16 | port) * odd;
	hash = (hash ^ hash >> 32 ^ ip[0]) * odd;
	hash = (hash ^ hash >> 32 ^ ip[1]) * odd;
	return hash ^ hash >> 32;
}

struct open_event {
	struct event_head head;
	__u64 syn_mono_ns; /* the first SYN, or 0 */
	__u64 age_ns;	   /* since it was established, where that was earlier than this event */
	__u64 upstream;	   /* of an inner connection */
	__u64 flow;
	__u64 tenant; /* that listens on an edge connection's port, or 0 */
	__u64 realm;  /* tells apart listeners with one address: a namespace, or a socket's file */
	__u32 read_seq; /* the TCP sequence number of the next byte to be read */
	__u32 side;
	__u32 is_granted; /* at the edge: the attacher had admitted its server by then */
	struct event_address client, server;
	char path[EVENT_PATH_SIZE]; /* of a unix server */
};

/* What a proxy's socket did not have yet when it called connect. */
struct established_event {
	struct event_head head;
	__u64 realm;
	struct event_address client;
};

/* Running totals for one thread. They wrap, so only differences mean anything. */
struct thread_times {
	__u32 runqueue_us, downstream_us, blocked_us;
};

/* A write is stamped and sent as it starts, so the ring holds a cause before its effect. */
struct io_event {
	struct event_head head;
	__u64 thread;	    /* the thread id, or the goroutine */
	__u64 offset;	    /* starts again at 0 with the first EVENT_DECRYPTED */
	__u64 read_mono_ns; /* decrypted: the first socket read since the last plaintext, or 0 */
	__u32 length;
	__u32 read_seq; /* of the socket, after the whole call */
	__u32 rest;	/* bytes of the same call that follow in further events */
	struct thread_times times;
};

struct packet_event {
	struct event_head head; /* with no conn where the socket is not known yet */
	__u64 flow;
	__u32 seq, length;
};

enum wire_news {
	WIRE_RESENT, /* nothing but the count */
	WIRE_FULL,   /* the socket takes no more until the peer has taken some */
	WIRE_ROOM,   /* that wait is over */
};

/* Of an edge connection. */
struct wire_event {
	struct event_head head;
	__u64 age_ns; /* of the news */
	__u32 news;
	/* Packets sent again since the last such event, less those that have proved needless. */
	__s32 resent;
};

enum refusal {
	REFUSAL_FIREWALL,
	REFUSAL_BACKLOG,
	REFUSAL_COUNT
};

struct refusal_event {
	struct event_head head;
	__u64 tenant; /* as in open_event */
	struct event_address client;
	__u32 refusal;
	__u32 is_granted; /* likewise */
};

enum probe_kind {
	PROBE_ENTRY,
	PROBE_DONE,
	PROBE_VISIBLE,
	PROBE_COUNT
};

struct probe_event {
	struct event_head head;
	__u64 thread;
	__u32 tgid;
	__u32 kind;
	__u32 id_length;
	struct thread_times times;
};

/* What a thread waits for while it serves a request. */
enum wait {
	WAIT_WAS_LONGEST, /* has ended, and was the request's longest on another socket */
	WAIT_ON_SOCKET,	  /* starts now */
	WAIT_ON_OTHER,	  /* likewise */
	WAIT_IS_OVER,
	WAIT_WAS_FOR_THREAD, /* an event loop's sleep, which another thread has just ended */
};

struct wait_event {
	struct event_head head;
	__u64 thread;
	__u32 tgid;
	__u32 wait;
	__u32 is_in_loop; /* it slept in select or epoll, which may be for any of its sockets */
	struct thread_times times;
	struct event_address server;
	char path[EVENT_PATH_SIZE];
};

/* What a thread of an app does between its requests, or in spite of them. */
enum worker_news {
	WORKER_RESTS, /* it sleeps in accept, or in a read of a traced connection */
	WORKER_STOPS, /* by a signal, or with its cgroup */
	WORKER_WAKES, /* from either */
	WORKER_EXITS,
	WORKER_COUNTED, /* `count` others sleep in accept on its listener, and told of no rest */
};

struct worker_event {
	struct event_head head;
	__u32 thread, tgid;
	__u32 news, count;
};

/* From the collector, about the connection whose id falls on this slot. */
struct conn_hint {
	__u64 conn;
	__u64 skip_until[2]; /* reads, writes: bytes before this offset need no copy */
	__u32 decrypted;     /* the offsets count plaintext from a TLS library */
	__u32 describe;	     /* send EVENT_OPEN again */
};

#define HINT_SLOTS 1024

/* Misses that cannot be placed in the stream, or tied to the traced path. */
enum miss {
	MISS_SKIPPED, /* the kernel did not run a program */
	MISS_PACKET,  /* a packet's headers could not be read */
	MISS_COUNT
};

struct kernel_shared {
	__u64 lost_events;
	__u64 refusals_unsent[REFUSAL_COUNT]; /* past the rate that gets an event each */
	__u32 dropping;
	__u32 wake_bytes; /* a fuller ring wakes the collector; 0 until that has emptied it */
	__u64 misses[MISS_COUNT];
	__u32 tls_is_partial; /* some library has a read or write function that is not probed */
	__u32 tls_gaps;	      /* how often TLS probes were absent from a running process */
	/* From the attacher, which looks at the traced ports' listeners: */
	__u64 looked_mono_ns;	  /* it last looked, whatever it found */
	__u64 listened_mono_ns;	  /* each port last had one; or 0 */
	__u64 unlistened_mono_ns; /* some port may have been without one until then */
	__u32 silent_port;	  /* has none now; or 0 */
	__u32 traced_servers;	  /* the network namespaces that have one now */
	__u32 spans_namespaces;	  /* a server in a later one will be traced */
	__u32 unused;
	struct conn_hint hints[HINT_SLOTS];
};

/* The programs compare these by range, so their order matters. */
enum call {
	CALL_NONE,
	CALL_READ,
	CALL_RECVFROM,
	CALL_READV,
	CALL_RECVMMSG,
	CALL_RECVMSG,
	CALL_WRITE,
	CALL_WRITEV,
	CALL_SENDMMSG,
	CALL_SENDMSG,
	CALL_SENDFILE,
	CALL_SPLICE,
	CALL_CONNECT,
	CALL_ACCEPT,
	CALL_LISTEN,
	CALL_CLOSE,
	CALL_POLL,
	CALL_SELECT, /* or epoll */
};

#define SETTINGS_PORTS_MAX 16
#define SETTINGS_PROXIES_MAX 32
#define SETTINGS_CALLS_MAX 512
#define UPROBE_PROGRAMS_MAX 8

struct settings {
	__u64 proxy_names[SETTINGS_PROXIES_MAX][2]; /* 16 bytes each, padded with zeros */
	__s64 mono_offset_ns;			    /* of the collector's time namespace */
	__u32 proxy_count, port_count;
	__u32 netns_inode; /* 0 for every network namespace */
	__u32 pidns_inode;
	__u32 jiffy_ns;
	__u32 uses_stubs; /* a uprobe's cookie comes from a stub program, not from its link */
	__u32 makes_tail_call;
	__u32 has_static_functions; /* as the kernel lets no global one take a pointer */
	__u16 ports[SETTINGS_PORTS_MAX];
	__u8 calls[SETTINGS_CALLS_MAX]; /* enum call, by system call number */
};

/* The cookie of a TLS probe: what the function does. Reads and then writes must come last. */
enum tls_call {
	TLS_NONE,
	TLS_FREE,
	TLS_HANDSHAKE,
	TLS_HANDSHAKE_BEGIN, /* where its exits cannot be probed */
	TLS_READ,	     /* (session, buffer, size), and returns the count */
	TLS_READ_EX,	     /* stores the count through its fourth argument */
	TLS_WRITE,
	TLS_WRITE_EX,
	TLS_WRITE_EX2, /* stores the count through its fifth argument */
	TLS_CALL_COUNT
};

/* Added to that cookie. One program serves both ends, as the verifier checks each program anew. */
#define TLS_AT_EXIT 0x80

/* The cookie of a handler probe. Registers are named by their offset in struct pt_regs. */
union probe_cookie {
	__u64 value;
	struct {
		__s32 displacement;
		__u8 id_register, length_register;
		__u8 kind : 2, has_id : 1, indirect : 1, has_length : 1, usdt : 1, built_in : 1;
		__u8 is_set; /* so that no cookie is 0 */
	};
};
