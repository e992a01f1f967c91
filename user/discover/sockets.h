/* The sockets of one network namespace, from sock_diag. */
#pragma once

#include <netinet/tcp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "discover/counters.h"
#include "discover/endpoint.h"
#include "discover/target.h"

#define SOCKETS_OPEN_STATES (1 << TCP_ESTABLISHED | 1 << TCP_CLOSE_WAIT)

struct tcp_socket {
	struct endpoint local, remote;
	uint8_t state;	  /* TCP_LISTEN, and so on */
	uint32_t inode;	  /* 0 until it is accepted */
	uint32_t queued;  /* bytes unread; for a listener, connections not accepted */
	uint32_t backlog; /* a listener's limit */
	struct tcp_counters counters;
};

struct unix_socket {
	bool listens;
	uint32_t inode, peer_inode;
	uint32_t queued, backlog;
	char path[RECORD_ADDRESS_SIZE]; /* a listener's, or its accepted sockets'; else "" */
	uint64_t file;			/* the device and inode behind the path */
	const uint32_t *waiting;	/* the inodes of the clients that a listener has queued */
	size_t waiting_count;
};

/* These return a sock_diag socket in a network namespace and give its inode, or return -errno. */
int sockets_open_target(const struct target *target, uint32_t *inode);
int sockets_open_process(pid_t pid, uint32_t *inode);

/* These return 0 or -errno. `states` has the bit 1 << TCP_LISTEN, and so on. */
int sockets_each_tcp(int diag, uint32_t states,
		     void (*visit)(void *context, const struct tcp_socket *socket), void *context);
int sockets_each_unix(int diag, void (*visit)(void *context, const struct unix_socket *socket),
		      void *context);

/* Whether the other end of this connection is in the namespace. `other_end` may be NULL. */
bool sockets_find_other_end(int diag, const struct tcp_socket *socket,
			    struct tcp_socket *other_end);

/* The bytes of a connection that its holder has not read. */
uint32_t sockets_unread(const struct tcp_socket *socket);
