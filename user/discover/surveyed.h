/* What a survey finds: the listeners and the processes that serve the target. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "discover/endpoint.h"
#include "discover/target.h"

struct survey_process {
	pid_t pid; /* as hooklag sees it */
	char name[16];
	enum role role;
	bool is_either; /* an Apache that is the app, but for the requests that it passes on */
	bool is_edge;	/* holds a socket of the port; otherwise it is behind the proxy */
	/* It has a ring and no epoll. With both, as in Node, the ring is seldom for sockets. */
	bool uses_io_uring;
	bool has_io_uring;
	bool is_32_bit;
};

struct survey_listener {
	char address[RECORD_ADDRESS_SIZE];
	struct endpoint endpoint; /* its port is 0 for a unix socket */
	uint32_t inode, netns_inode;
	uint32_t queued, backlog; /* connections not yet accepted, and the limit on them */
	bool is_edge;
	pid_t pid; /* one process that holds it, or 0 if none can be seen */
};

struct survey {
	uint32_t netns_inode;
	uint16_t ports[TARGET_PORTS_MAX]; /* the target's, or those of its --pid */
	size_t port_count;
	uint16_t other_ports[TARGET_PORTS_MAX]; /* some of those that listen beside them */
	size_t other_port_count;
	/*
	 * The edge processes; whatever a proxy among them is connected to right now on this host,
	 * through further proxies too; and PHP-FPM in the same network namespace.
	 */
	struct survey_process *processes;
	size_t process_count; /* 0 if the port's holder is outside hooklag's pid namespace */
	struct survey_listener *listeners;
	size_t listener_count;
};
