/* The host's processes, and the sockets that they hold, from /proc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A listener is nearly always among a process's first descriptors, and others can be many. */
#define PROCESS_FIRST_FDS 64
#define PROCESS_ALL_FDS SIZE_MAX

struct process {
	pid_t pid, parent;
	char name[16];
	uint32_t netns_inode;
	bool is_surveyed;
	/* What its first `fds_read` descriptors hold. */
	size_t fds_read;
	uint32_t *socket_inodes; /* sorted */
	size_t socket_count;
	int *epoll_fds;
	size_t epoll_count;
	bool has_io_uring;
	uint32_t log_inodes[2]; /* its stdout and stderr, where they are sockets */
};

struct process_table {
	struct process *processes; /* by pid */
	size_t count;
};

/* Reads one process, and none of its descriptors. False if it has gone. */
bool process_read(pid_t pid, struct process *process);

/*
 * The `pid` and `netns_inode` of its second thread, or of its only one. /proc gives a process the
 * namespaces of its first thread, which a Go program may have left in another one. Go's second
 * thread runs none of the program's code, so it never moves.
 */
struct process process_second_thread(const struct process *process);

/*
 * The network namespace of its nearest ancestor outside its own, or 0. That is the namespace of a
 * container's engine. Two engines on one host, such as root's and a user's, give out the same
 * addresses.
 */
uint32_t process_outer_netns(const struct process *process);

/* Leaves out kernel threads, zombies, and what this user may not look into. 0 or -errno. */
int process_table_read(struct process_table *table);
void process_table_free(struct process_table *table);
struct process *process_find(const struct process_table *table, pid_t pid);
/* A process descends from itself, too. */
bool process_descends_from(const struct process_table *table, const struct process *process,
			   pid_t ancestor);

/* Reads at least the first `fds` descriptors, unless that has been done. */
void process_read_fds(struct process *process, size_t fds);
bool process_holds(struct process *process, uint32_t socket_inode, size_t fds);

/* The inode of the socket that is this descriptor of the process, or 0. */
uint32_t process_socket_at(pid_t pid, int fd);

/* Reads the start of a file in /proc as a string. False with errno if that fails. */
bool process_read_text(const char *path, char *out, size_t size);

/* An O_PATH descriptor for a socket of that process, which leaves the socket as it is; or -1. */
int process_open_socket(pid_t pid, uint32_t socket_inode);
