/* The sockets of one network namespace, kept for the length of a survey. */
#pragma once

#include <sys/types.h>

#include "discover/sockets.h"

struct netns {
	uint32_t inode;
	pid_t pid; /* a process in it, or 0 */
	int diag;  /* a sock_diag socket in it, or -errno */
	struct tcp_socket *listeners, *connections;
	struct unix_socket *unix_sockets;
	size_t listener_count, connection_count, unix_count;
	bool listeners_read, connections_read;
	size_t config_readings; /* how often a proxy's configuration has been read for it */
};

/* Reads them once. Returns 0 or -errno. */
int netns_read_listeners(struct netns *netns);

/* Reads the TCP connections, the unix sockets, and the listeners; once. */
void netns_read_connections(struct netns *netns);

/* Closes `diag`, and frees the lists. */
void netns_close(struct netns *netns);
