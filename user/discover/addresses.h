/* The IP addresses at which a network namespace can be reached from outside it. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/types.h>

#define ADDRESSES_KEPT 16

struct addresses {
	struct in6_addr list[ADDRESSES_KEPT]; /* IPv4 is mapped */
	size_t count;
};

/* Gives none unless the process is in that namespace. */
void addresses_read(pid_t pid, uint32_t netns_inode, struct addresses *addresses);

bool addresses_include(const struct addresses *addresses, const struct in6_addr *address);
