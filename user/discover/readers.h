/* Which sockets a process is waiting to read, by its epoll sets and its threads' system calls. */
#pragma once

#include "discover/processes.h"

enum reader {
	READER_UNKNOWN,
	READER_NONE,
	READER_LOOP,   /* the socket is one of many that are watched */
	READER_THREAD, /* a thread is blocked on it, and on little else */
};

struct socket_reader {
	uint32_t inode;
	pid_t tid; /* for READER_THREAD, or else 0 */
};

/* A thread that is blocked, and on no socket. */
struct sleeper {
	pid_t tid;
	bool awaits_lock; /* on a file */
};

struct readers {
	struct socket_reader *list; /* by inode */
	size_t count;
	struct sleeper *sleepers;
	size_t sleeper_count, thread_count;
	bool is_whole; /* no socket that is not listed has a reader */
};

/* It stops no thread. `threads_left` bounds the work over many calls, and is counted down. */
void readers_find(struct readers *readers, struct process *process, size_t *threads_left);
void readers_free(struct readers *readers);

/* Sets `tid` too, to 0 for any but READER_THREAD. */
enum reader readers_of(const struct readers *readers, uint32_t inode, pid_t *tid);
