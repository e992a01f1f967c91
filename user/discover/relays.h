/* The relays that hold some ports, and the containers to which they lead. It asks no daemon. */
#pragma once

#include "discover/roles.h"
#include "discover/walk.h"

struct relay {
	char name[16];
	enum relay_kind kind;
	uint16_t port;
	bool has_other_ports;
	pid_t pid;
	uint32_t netns_inode;
	/* What it shows of the container. Each is 0 if it does not. */
	uint16_t inner_port;
	uint32_t inner_netns_inode;
	struct in6_addr inner_address;
};

struct relays {
	struct relay *list; /* to be freed */
	size_t count;
};

/* Looks in one network namespace, or with 0 in all. The walk needs only its target and table. */
struct relays relays_find(struct walk *walk, uint32_t netns_inode, const uint16_t *ports,
			  size_t port_count);

/*
 * Whether the relay is still there, and leads to this process's network namespace. If so, gives the
 * port there, or 0 if the relay does not show it.
 */
bool relay_leads_to(const struct relay *relay, const struct process *process, uint16_t *inner_port);
