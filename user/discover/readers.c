#include "discover/readers.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/array.h"
#include "discover/process_files.h"

/* The kernel locks an epoll set while it lists it, which holds up the app for a large one. */
#define EPOLL_SOCKETS_MAX 4096
#define POLLED_MAX FD_SETSIZE
/* curl polls a socket together with a descriptor or two that can wake it. */
#define FEW_POLLED 3

enum wait_kind {
	WAIT_OTHER,
	WAIT_READ,
	WAIT_POLL,
	WAIT_SELECT,
	WAIT_LOCK,
	WAIT_IDLE,
	WAIT_UNKNOWN
};

static enum wait_kind kind_of(long number)
{
	switch (number) {
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_connect:
		return WAIT_READ;
#ifdef SYS_poll
	case SYS_poll:
#endif
	case SYS_ppoll:
		return WAIT_POLL;
#ifdef SYS_select
	case SYS_select:
#endif
	case SYS_pselect6:
		return WAIT_SELECT;
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
#ifdef SYS_epoll_pwait2
	case SYS_epoll_pwait2:
#endif
	case SYS_epoll_pwait:
	case SYS_accept:
	case SYS_accept4:
		return WAIT_IDLE;
	case SYS_flock:
	case SYS_fcntl:
		return WAIT_LOCK;
	/* After a stop signal, this stands for a poll as well as for a sleep. */
	case SYS_restart_syscall:
		return WAIT_UNKNOWN;
	default:
		return WAIT_OTHER;
	}
}

/* Copies an argument that the thread has handed to the kernel. Nothing else of its memory is read.
 */
static bool copy_argument(pid_t tid, uint64_t address, void *out, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the other process's. */
	struct iovec local = {out, size}, remote = {(void *)address, size};

	return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* These give the descriptors that a call waits on, and return how many; or -1. */
static int list_polled(pid_t tid, const uint64_t arguments[2], int fds[POLLED_MAX])
{
	struct pollfd polled[POLLED_MAX];
	uint32_t size = arguments[1];
	int count = 0;

	if (size > POLLED_MAX || !copy_argument(tid, arguments[0], polled, size * sizeof(*polled)))
		return -1;
	for (size_t i = 0; i < size; i++)
		if (polled[i].fd >= 0 && polled[i].events & (POLLIN | POLLRDNORM | POLLOUT))
			fds[count++] = polled[i].fd;
	return count;
}

static int list_selected(pid_t tid, const uint64_t arguments[2], int fds[POLLED_MAX])
{
	uint32_t size = arguments[1] ? arguments[0] : 0;
	fd_set selected;
	int count = 0;

	FD_ZERO(&selected);
	if (size > POLLED_MAX || !copy_argument(tid, arguments[1], &selected, (size + 7) / 8))
		return -1;
	for (int fd = 0; fd < (int)size; fd++)
		if (FD_ISSET(fd, &selected))
			fds[count++] = fd;
	return count;
}

static int list_awaited(enum wait_kind kind, pid_t tid, const uint64_t arguments[2],
			int fds[POLLED_MAX])
{
	switch (kind) {
	case WAIT_READ:
		fds[0] = (int)arguments[0];
		return 1;
	case WAIT_POLL:
		return list_polled(tid, arguments, fds);
	case WAIT_SELECT:
		return list_selected(tid, arguments, fds);
	case WAIT_UNKNOWN:
		return -1;
	default:
		return 0;
	}
}

static void read_thread(struct readers *readers, const struct process *process, pid_t tid)
{
	char path[64], text[256], *rest;
	int fds[POLLED_MAX];

	/* "NUMBER 0xFIRST 0xSECOND ...", or "running". */
	snprintf(path, sizeof(path), "/proc/%d/task/%d/syscall", process->pid, tid);
	if (!process_read_text(path, text, sizeof(text))) {
		/* A thread that has ended reads nothing. */
		readers->is_whole &= errno == ENOENT || errno == ESRCH;
		return;
	}
	if (!strncmp(text, "running", strlen("running"))) {
		/* With many sockets and no epoll, it may be a loop that is between two polls. */
		readers->is_whole &=
			process->epoll_count || process->socket_count <= FEW_POLLED + 1;
		return;
	}

	enum wait_kind kind = kind_of(strtol(text, &rest, 10));
	uint64_t arguments[2];

	arguments[0] = strtoull(rest, &rest, 16);
	arguments[1] = strtoull(rest, &rest, 16);

	int count = list_awaited(kind, tid, arguments, fds);
	size_t before = readers->count;

	readers->is_whole &= count >= 0;
	for (int i = 0; i < count; i++) {
		uint32_t inode = process_socket_at(process->pid, fds[i]);

		if (inode)
			*ARRAY_PUSH(readers->list, readers->count) =
				(struct socket_reader){inode, count <= FEW_POLLED ? tid : 0};
	}
	if (kind != WAIT_IDLE && readers->count == before)
		*ARRAY_PUSH(readers->sleepers, readers->sleeper_count) =
			(struct sleeper){tid, kind == WAIT_LOCK};
}

static void read_threads(struct readers *readers, const struct process *process,
			 size_t *threads_left)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task", process->pid);

	DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && *threads_left && (entry = readdir(folder));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (tid <= 0)
			continue;
		--*threads_left;
		readers->thread_count++;
		read_thread(readers, process, tid);
	}
	readers->is_whole &= folder && *threads_left;
	if (folder)
		closedir(folder);
}

static void read_epoll(struct readers *readers, pid_t pid, int fd)
{
	char path[64], line[256];

	snprintf(path, sizeof(path), "/proc/%d/fdinfo/%d", pid, fd);

	FILE *file = fopen(path, "re");

	if (!file) {
		readers->is_whole = false;
		return;
	}
	/* "tfd: 5 events: 19 data: 5 pos:0 ino:61af sdev:8", where the two are in hexadecimal. */
	while (fgets(line, sizeof(line), file)) {
		const char *events = strstr(line, " events:"), *inode = strstr(line, " ino:");

		if (events && inode &&
		    strtoul(events + strlen(" events:"), NULL, 16) & (EPOLLIN | EPOLLRDNORM))
			ARRAY_PUSH(readers->list, readers->count)->inode =
				strtoul(inode + strlen(" ino:"), NULL, 16);
	}
	fclose(file);
}

static int compare_inodes(const void *left, const void *right)
{
	const struct socket_reader *a = left, *b = right;

	return (a->inode > b->inode) - (a->inode < b->inode);
}

void readers_find(struct readers *readers, struct process *process, size_t *threads_left)
{
	process_read_fds(process, PROCESS_ALL_FDS);

	bool lists_epoll = process->socket_count <= EPOLL_SOCKETS_MAX;

	*readers = (struct readers){0};
	/* A 32-bit program numbers its system calls differently. */
	if (process_files_is_32_bit(process->pid))
		return;
	readers->is_whole = !process->has_io_uring && (lists_epoll || !process->epoll_count);
	read_threads(readers, process, threads_left);
	for (size_t i = 0; lists_epoll && i < process->epoll_count; i++)
		read_epoll(readers, process->pid, process->epoll_fds[i]);
	if (readers->count)
		qsort(readers->list, readers->count, sizeof(*readers->list), compare_inodes);
}

void readers_free(struct readers *readers)
{
	free(readers->list);
	free(readers->sleepers);
}

enum reader readers_of(const struct readers *readers, uint32_t inode, pid_t *tid)
{
	const struct socket_reader *each =
		readers->count ? bsearch(&(struct socket_reader){.inode = inode}, readers->list,
					 readers->count, sizeof(*each), compare_inodes)
			       : NULL;

	*tid = 0;
	if (!each)
		return readers->is_whole ? READER_NONE : READER_UNKNOWN;
	while (each > readers->list && each[-1].inode == inode)
		each--;
	for (; each < readers->list + readers->count && each->inode == inode && !*tid; each++)
		*tid = each->tid;
	return *tid ? READER_THREAD : READER_LOOP;
}
