/* What the BPF programs tell of an app's own calls: times, addresses and sizes, and no bytes. */
#pragma once

#include "bpf/events.h"

enum call_news {
	CALL_DIALS,	/* a TCP connect begins */
	CALL_CONNECTED, /* and ends well */
	CALL_REFUSED,	/* or not */
	CALL_ASKS,	/* a write begins */
	CALL_HEARS,	/* a read has returned bytes, the stream's end or an error */
	CALL_CLOSES,
	CALL_MEETS_PROCESS, /* a process on this host has the other end */
	CALL_MEETS_EDGE,    /* the other end is on a traced port */
	CALL_NEWS_COUNT
};

/* Where a thread that serves requests last slept, if it has slept since the socket's last use. */
enum call_sleep {
	CALL_SLEEP_UNKNOWN, /* the thread serves no request, or is Go's */
	CALL_SLEEP_NONE,
	CALL_SLEEP_ON_SOCKET, /* in a read, a write, a connect or a poll */
	CALL_SLEEP_IN_LOOP,   /* in select or epoll */
	CALL_SLEEP_ELSEWHERE,
};

struct call_event {
	struct event_head head;
	__u64 thread;	/* the thread id, or the goroutine */
	__u32 late_us;	/* HEARS: for how long the bytes may have lain unread */
	__u32 tgid;	/* of the app */
	__u32 socket;	/* its inode */
	__u32 realm;	/* its network namespace */
	__u32 received; /* all the bytes that have reached a TCP socket so far */
	struct event_address peer;
	__u8 news, sleep;
	__u8 is_datagram;
	__u8 is_end; /* HEARS: of the stream, or an error */
};

/* Sent in its place for a unix socket, and for CALL_MEETS_PROCESS. */
struct long_call_event {
	struct call_event call;
	char path[EVENT_PATH_SIZE];
	char name[16];
};
