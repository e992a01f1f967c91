/* What an address or a path means to a process. No resolver is asked, so nothing is sent. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "discover/endpoint.h"

/* Reads HOST[:PORT], where the host is an address or is in its /etc/hosts. Returns the count. */
size_t hosts_resolve(pid_t pid, const char *text, uint16_t default_port, struct endpoint *endpoints,
		     size_t count_max);

/* Whether the process's network namespace has this address. */
bool hosts_has_address(pid_t pid, const struct in6_addr *address);

/* The file of a unix socket, as `struct unix_socket` has it; or 0. */
uint64_t hosts_socket_file(pid_t pid, const char *path);
