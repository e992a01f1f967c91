/*
 * A tenant is the processes of one name that share their cgroups and namespaces. Events name it by
 * a key, which is never 0 and does not pass to a later container as a pid or an inode does.
 */
#pragma once

#include "bpf/events.h"

#define TENANTS_MAX 1024
#define TENANT_LEVELS 8
#define TENANT_LEVEL_SIZE 160

/* To the namer, on a ring of its own: all that is needed of a process that may be gone by then. */
struct tenant_notice {
	__u64 key;
	__u64 init_boot_ns; /* when the first process of its pid namespace started */
	/* Itself, that process, and that one's parent: in hooklag's pid namespace, or 0. */
	__u32 pid, init_pid, supervisor_pid;
	__u32 netns_inode, uts_inode;
	char name[16], supervisor_name[16], host_name[68];
	/* Its cgroup in v2, and in v1. The names run from the leaf up; past the root they are
	 * empty.
	 */
	char cgroups[2][TENANT_LEVELS][TENANT_LEVEL_SIZE];
};
