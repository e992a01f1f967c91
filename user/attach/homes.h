/*
 * Tells the BPF programs which network namespace has each address, so that they can tell for which
 * server a SYN was meant that is dropped on its way. An address that two have is left out.
 */
#pragma once

#include "discover/addresses.h"

/* The owner sets the first member, and zeroes the rest. */
struct homes {
	int map_fd;
	struct home {
		uint32_t netns_inode;
		bool is_kept, is_fresh;
		struct addresses addresses;
	} * list;
	size_t count;
};

/* The namespace still has a listener. With a `pid` that is in it, its addresses are read anew. */
void homes_keep(struct homes *homes, uint32_t netns_inode, pid_t pid);

/* Forgets the namespaces that were not kept since the last call. */
void homes_publish(struct homes *homes);
