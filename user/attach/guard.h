/*
 * A guard is a process that holds one file's probes, and removes them before the file's new bytes
 * can run. The kernel keeps a probe by inode and offset, so in a file that has been overwritten it
 * would land in the middle of other code.
 *
 * Whoever opens the file waits for its guard's answer, through fanotify. A lease would hold only
 * writers, but it fails those that open with O_NONBLOCK, as tar does. A guard that cannot answer,
 * because it is stopped or starved, is killed by a timer. Its death removes the probes, and then
 * lets the waiting opens through.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "attach/uprobe.h"

#define GUARD_PROBES_MAX 128

struct guard {
	pid_t pid;
	/*
	 * Becomes readable once the probes are gone: the file has changed, or the guard has died.
	 * After a change, opens of the file wait for guard_stop, for 1.5 s at most, so that the
	 * new program can be probed before it starts.
	 */
	int fd;
};

bool guard_is_possible(void);

/* Starts noting changes of the file; call it before the file is read. A descriptor, or -errno. */
int guard_watch(int file_fd);

/*
 * Closes `watch_fd`, and returns 0 once the probes are placed, with 0 or -errno for each group in
 * `results`. All are -ECANCELED if the file changed before the first probe. Returns -errno if there
 * is no guard, and so no probe.
 */
int guard_start(struct guard *guard, int watch_fd, int file_fd, const struct uprobe *uprobes,
		size_t count, int results[GUARD_PROBES_MAX]);

/* Once `fd` is readable: whether that is because the file has changed. */
bool guard_saw_change(const struct guard *guard);

/* Tells the guard to end, without waiting, so that several guards can end at once. */
void guard_dismiss(const struct guard *guard);

/* Ends the guard, and returns when its probes are gone. */
void guard_stop(struct guard *guard);
