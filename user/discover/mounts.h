/* The mount through which a process in a container has opened a file, and what lies below it. */
#pragma once

#include "discover/processes.h"

/*
 * If the file is on an overlay, and unchanged in one of its image's layers, opens it there. `path`
 * is its path in the process. Returns a descriptor for reading, or -errno.
 */
int mounts_open_in_layer(pid_t pid, int fd, const char *path);

struct mount_trace {
	int id;
	ino_t namespace_inode; /* 0 unless the mount is in another namespace than hooklag's */
};

struct mount_trace mounts_trace(pid_t pid, int fd);

/*
 * Whether the mount has left its namespace, or that has no process any more. Keep the file open, or
 * its id is reused. `table` is read if it is needed and still empty.
 */
bool mounts_has_gone(const struct mount_trace *trace, struct process_table *table);
