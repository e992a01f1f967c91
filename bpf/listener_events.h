/* The tables of listeners and servers, which the attacher reads to judge who is traced. */
#pragma once

#include "bpf/events.h"

#define SERVER_LISTENERS_MAX 128
/* In all network namespaces together. A trace of one namespace has smaller tables. */
#define LISTENERS_MAX 8192
#define SERVERS_MAX 2048
#define ADDRESSES_MAX 4096
#define SERVER_NAMES_MAX 16

/* Of its listeners' verdicts, a server has the highest. */
enum admission {
	ADMISSION_NONE, /* nothing listens */
	ADMISSION_REFUSED,
	ADMISSION_PENDING, /* traced until the attacher has looked */
	ADMISSION_GRANTED,
};

/* The listeners of one port in one network namespace. */
struct server {
	__u32 slots; /* they are all in slots below this */
	__u8 admission;
	__u8 forwards;	    /* a SYN to its port has gone on to another namespace */
	__u8 has_passed_on; /* while pending, it connected to a server on this host */
	__u8 unused;
};

struct listener_key {
	__u32 server, slot;
};

struct listener {
	__u64 sk;
	__u64 since_mono_ns;
	__u32 netns_inode, inode;
	__u32 pid; /* a holder, in hooklag's pid namespace; or 0 */
	__u16 port;
	__u8 admission, unused;
};

/* Of a process that has held a traced listener. It is padded with zeros. */
struct server_name {
	char text[16];
};

struct address_key {
	__u8 ip[16]; /* IPv4 is mapped */
};
