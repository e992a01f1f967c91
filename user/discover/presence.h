/* Watches whether servers still listen on the traced ports, in the traced network namespace. */
#pragma once

#include "discover/sockets.h"
#include "discover/surveyed.h"

struct presence {
	const struct target *target;
	uint16_t ports[TARGET_PORTS_MAX];
	size_t port_count;
	uint32_t netns_inode;
	uint64_t netns_cookie; /* a later namespace may get the same inode; 0 before Linux 5.14 */
	pid_t pid;	       /* a process that may be in the namespace, or 0 */
	int diag;	       /* negative while nothing listens, as it keeps the namespace alive */
	struct presence_listener {
		uint32_t inode;
		uint16_t port;
	} * listeners; /* at the last look */
	size_t listener_count;
};

struct presence_news {
	uint16_t silent_port;  /* nothing listens on it now; or 0 */
	bool is_unbroken;      /* each port has had a listener all the time since the last look */
	uint32_t server_count; /* the network namespaces with a listener */
};

/* Takes the first look. */
void presence_start(struct presence *presence, const struct target *target,
		    const struct survey *survey);

struct presence_news presence_look(struct presence *presence);

/* Visits the connections that are open on the traced ports. */
void presence_each_connection(const struct presence *presence,
			      void (*visit)(void *context, const struct tcp_socket *socket),
			      void *context);
