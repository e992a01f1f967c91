/* What the BPF programs say of a process on the traced path. */
#pragma once

#include "bpf/events.h"

struct owner_event {
	struct event_head head;
	__u64 tenant; /* see tenant_events.h */
	__u32 tgid;
	__u32 pid;				      /* in hooklag's pid namespace, or 0 */
	__u8 is_proxy, is_either, is_watched, unused; /* see enum apache_kind */
	char name[16];
};

/* To the attacher, on a ring of its own: a process has joined the traced path. */
struct process_notice {
	__u64 lineage; /* the same in a process and its forks */
	__u32 pid;
	__u8 is_edge, is_proxy, listens;
	__u8 asks_role; /* instead: an Apache, perhaps off the path, has modules to be read */
	char name[16];
};
