#include "discover/processes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"

#define ANCESTORS_MAX 64

/* The number in a link such as "socket:[4021]", if it is of that kind; or 0. */
static uint32_t inode_in(const char *link, const char *kind)
{
	return strncmp(link, kind, strlen(kind)) ? 0 : strtoul(link + strlen(kind), NULL, 10);
}

static bool read_process(int proc, struct process *process)
{
	char path[64], link[64] = "", stat[128] = "";

	snprintf(path, sizeof(path), "%d/ns/net", process->pid);
	if (readlinkat(proc, path, link, sizeof(link) - 1) < 0)
		return false;
	process->netns_inode = inode_in(link, "net:[");

	snprintf(path, sizeof(path), "%d/stat", process->pid);

	int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	/* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
	const char *start = read(fd, stat, sizeof(stat) - 1) > 0 ? strchr(stat, '(') : NULL;
	const char *end = strrchr(stat, ')');

	close(fd);
	if (!start || !end || strlen(end) < strlen(") S 1"))
		return false;
	snprintf(process->name, sizeof(process->name), "%.*s", (int)(end - start - 1), start + 1);
	process->parent = (pid_t)strtol(end + strlen(") S "), NULL, 10);
	return true;
}

bool process_read(pid_t pid, struct process *process)
{
	struct process found = {.pid = pid};
	int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	bool is_there = proc >= 0 && read_process(proc, &found);

	if (proc >= 0)
		close(proc);
	if (is_there)
		*process = found;
	return is_there;
}

struct process process_second_thread(const struct process *process)
{
	struct process thread = {.pid = process->pid, .netns_inode = process->netns_inode};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task", process->pid);

	/* The kernel lists threads in the order in which they began. */
	DIR *threads = opendir(path);

	for (const struct dirent *entry; threads && (entry = readdir(threads));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (tid > 0 && tid != process->pid && process_read(tid, &thread))
			break;
	}
	if (threads)
		closedir(threads);
	return thread;
}

uint32_t process_outer_netns(const struct process *process)
{
	struct process ancestor = *process;

	for (int depth = 0; depth < ANCESTORS_MAX && process_read(ancestor.parent, &ancestor);
	     depth++)
		if (ancestor.netns_inode != process->netns_inode)
			return ancestor.netns_inode;
	return 0;
}

static int compare_pids(const void *left, const void *right)
{
	return ((const struct process *)left)->pid - ((const struct process *)right)->pid;
}

int process_table_read(struct process_table *table)
{
	DIR *proc = opendir("/proc");

	*table = (struct process_table){0};
	if (!proc)
		return -errno;
	for (const struct dirent *entry; (entry = readdir(proc));) {
		struct process process = {.pid = (pid_t)strtol(entry->d_name, NULL, 10)};

		if (process.pid > 0 && read_process(dirfd(proc), &process))
			*ARRAY_PUSH(table->processes, table->count) = process;
	}
	closedir(proc);
	return 0;
}

void process_table_free(struct process_table *table)
{
	for (size_t i = 0; i < table->count; i++) {
		free(table->processes[i].socket_inodes);
		free(table->processes[i].epoll_fds);
	}
	free(table->processes);
}

struct process *process_find(const struct process_table *table, pid_t pid)
{
	if (!table->count)
		return NULL;
	return bsearch(&(struct process){.pid = pid}, table->processes, table->count,
		       sizeof(struct process), compare_pids);
}

bool process_descends_from(const struct process_table *table, const struct process *process,
			   pid_t ancestor)
{
	for (size_t depth = 0; process && depth < table->count; depth++) {
		if (process->pid == ancestor)
			return true;
		process = process_find(table, process->parent);
	}
	return false;
}

static int compare_inodes(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

static void read_fd(struct process *process, int folder, const char *name)
{
	char link[32] = "";

	if (readlinkat(folder, name, link, sizeof(link) - 1) < 0)
		return;

	uint32_t inode = inode_in(link, "socket:[");

	if (inode)
		*ARRAY_PUSH(process->socket_inodes, process->socket_count) = inode;
	if (!strcmp(name, "1") || !strcmp(name, "2"))
		process->log_inodes[name[0] - '1'] = inode;
	process->has_io_uring |= !strcmp(link, "anon_inode:[io_uring]");
	if (!strcmp(link, "anon_inode:[eventpoll]"))
		*ARRAY_PUSH(process->epoll_fds, process->epoll_count) = (int)strtol(name, NULL, 10);
}

void process_read_fds(struct process *process, size_t fds)
{
	/* Not readdir: it asks for 32 KB, and the kernel works for every entry that fits. */
	_Alignas(struct dirent64) char entries[2048];
	size_t seen = 0;
	ssize_t size = 0;
	char path[64];

	if (process->fds_read >= fds)
		return;
	snprintf(path, sizeof(path), "/proc/%d/fd", process->pid);

	int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	process->socket_count = process->epoll_count = 0;
	while (folder >= 0 && seen < fds &&
	       (size = getdents64(folder, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < size; seen++) {
			const struct dirent64 *entry = (const void *)(entries + at);

			if (entry->d_name[0] != '.')
				read_fd(process, folder, entry->d_name);
			at += entry->d_reclen;
		}
	}
	process->fds_read = size > 0 ? seen : PROCESS_ALL_FDS;
	if (folder >= 0)
		close(folder);
	if (process->socket_count)
		qsort(process->socket_inodes, process->socket_count, sizeof(uint32_t),
		      compare_inodes);
}

bool process_holds(struct process *process, uint32_t socket_inode, size_t fds)
{
	process_read_fds(process, fds);
	return process->socket_count &&
	       bsearch(&socket_inode, process->socket_inodes, process->socket_count,
		       sizeof(uint32_t), compare_inodes);
}

uint32_t process_socket_at(pid_t pid, int fd)
{
	char path[64], link[32] = "";

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, fd);
	return readlink(path, link, sizeof(link) - 1) < 0 ? 0 : inode_in(link, "socket:[");
}

bool process_read_text(const char *path, char *out, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, out, size - 1);

	if (fd >= 0)
		close(fd);
	out[length > 0 ? length : 0] = '\0';
	return length >= 0;
}

int process_open_socket(pid_t pid, uint32_t socket_inode)
{
	char path[64];
	int found = -1;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);

	DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && found < 0 && (entry = readdir(folder));) {
		char link[32] = "";
		struct stat file;

		if (readlinkat(dirfd(folder), entry->d_name, link, sizeof(link) - 1) < 0 ||
		    inode_in(link, "socket:[") != socket_inode)
			continue;
		found = openat(dirfd(folder), entry->d_name, O_PATH | O_CLOEXEC);
		/* The number may have passed to another file meanwhile. */
		if (found >= 0 && (fstat(found, &file) || !S_ISSOCK(file.st_mode) ||
				   file.st_ino != socket_inode)) {
			close(found);
			found = -1;
		}
	}
	if (folder)
		closedir(folder);
	return found;
}
