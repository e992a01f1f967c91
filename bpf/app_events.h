/* The events that tell when an app's process could not run, and what it started. */
#pragma once

#ifdef __bpf__
#include "vmlinux/vmlinux.h"
#endif

#include "bpf/events.h"

enum app_news {
	APP_SEEN,    /* app_seen_event; an APP_LISTENS follows for each of its listeners */
	APP_LISTENS, /* app_listens_event */
	APP_EXITS,
	APP_STOPS, /* app_stall_event, with `stop` */
	APP_RESUMES,
	APP_WAS_AT_SAFEPOINT, /* app_stall_event, with the times */
	APP_WAS_THROTTLED,    /* likewise, of one of its threads */
};

enum stop {
	STOP_NONE,
	STOP_SIGNAL,
	STOP_TRACER,
	STOP_FREEZER_V1,
	STOP_FREEZER_V2,
};

struct app_event {
	struct event_head head;
	__u32 tgid;
	__u32 news;
};

struct app_seen_event {
	struct app_event app;
	__u64 freezer; /* names its cgroup under the v1 freezer */
	__u32 parent_tgid;
	__u8 has_served, has_children;
};

struct app_listens_event {
	struct app_event app;
	__u64 realm;	   /* see open_event */
	__u32 port;	   /* 0 for a unix socket */
	__u32 descriptors; /* that lead to this socket, in all processes */
};

struct app_stall_event {
	struct app_event app;
	__u64 from_mono_ns, to_mono_ns;
	__u8 stop;
	__u8 has_event_loop; /* a thread has waited in epoll or select with a request open */
};

/* A job is a child of an app, with all of that child's descendants. */
enum child_news {
	CHILD_FORKED,
	CHILD_EXECS,
	CHILD_EXITS,
	CHILD_AWAITED,	/* the job's starter sleeps in wait, or on the job's output */
	CHILD_RELEASES, /* the job has ended, and its starter is awake, though not from epoll */
};

struct child_event {
	struct event_head head;
	__u64 starter; /* the thread, or the goroutine, that started the job; 0 if unknown */
	__u64 ran_ns;  /* the process's main thread, on a CPU */
	__u32 app_tgid, job_tgid;
	__u32 tgid, parent_tgid;
	__u32 news;
	char name[16];
};
