/* What the kernel knows of where a process runs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define CONTAINER_CGROUP_SIZE 1536
#define CONTAINER_HOST_NAME_SIZE 68

struct container_clues {
	/* Its path in cgroup v2, and the v1 path with the longest leaf. Either may lack its start.
	 */
	char cgroups[2][CONTAINER_CGROUP_SIZE];
	uint32_t netns_inode, uts_inode;
	char host_name[CONTAINER_HOST_NAME_SIZE];

	/* The rest is 0 unless it has a pid namespace below hooklag's. */
	pid_t init_pid;		  /* that namespace's first process */
	uint64_t init_boot_ticks; /* when that started, as /proc/PID/stat has it */
	pid_t supervisor_pid;	  /* that one's parent, such as containerd's shim or conmon */
	char supervisor_name[16];
};

/* Reads them from /proc. What cannot be read is left 0. */
void container_clues_read(pid_t pid, struct container_clues *clues);
