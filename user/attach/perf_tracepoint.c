#include "attach/perf_tracepoint.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A container seldom has tracefs mounted. This mount is in no tree, and ends when it is closed. */
static int mount_tracefs(void)
{
	int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC), root = -1;

	if (context < 0)
		return -1;
	if (!syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	close(context);
	return root;
}

/* Closes `root`, which may be -1. Returns 0 where there is no such tracepoint. */
static unsigned long id_under(int root, const char *name)
{
	char path[128], text[16] = "";

	if (root < 0)
		return 0;
	snprintf(path, sizeof(path), "events/%s/id", name);

	int fd = openat(root, path, O_RDONLY | O_CLOEXEC);
	bool was_read = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0;

	if (fd >= 0)
		close(fd);
	close(root);
	return was_read ? strtoul(text, NULL, 10) : 0;
}

static unsigned long id_of(const char *name)
{
	unsigned long id = id_under(open("/sys/kernel/tracing", O_PATH | O_CLOEXEC), name);

	return id ? id : id_under(mount_tracefs(), name);
}

bool perf_tracepoint_is_possible(void)
{
	/* If perf_event_open is allowed at all, a NULL event fails with EFAULT. */
	return syscall(SYS_perf_event_open, NULL, -1, 0, -1, 0) < 0 && errno == EFAULT &&
	       id_of("raw_syscalls/sys_enter");
}

int perf_tracepoint_attach(const char *name, int program_fd)
{
	/* The program runs on every CPU, though the event is on one and counts nothing. */
	struct perf_event_attr event = {.type = PERF_TYPE_TRACEPOINT,
					.size = sizeof(event),
					.config = id_of(name),
					.disabled = true};
	int fd = (int)syscall(SYS_perf_event_open, &event, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) ? -errno : 0;
}
