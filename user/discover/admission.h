/* Which servers belong to a target that is not one network namespace. For one thread only. */
#pragma once

#include <sys/types.h>

#include "discover/target.h"

/* Whether the process's socket on this port is to be traced. `pid` is 0 if no holder can be seen.
 */
bool admission_allows_port(const struct target *target, pid_t pid, uint16_t port);

/* Whether that holds for any of the target's ports. */
bool admission_allows(const struct target *target, pid_t pid);

/* The same for a process that may have gone, from what is known of it. */
bool admission_allows_known(const struct target *target, const struct container *container,
			    const char *process_name, uint32_t netns_inode, pid_t pid);

/* Whether only some servers are admitted. Otherwise all are, except relays such as docker-proxy. */
bool admission_is_narrow(const struct target *target);

/* Whether one of the target's patterns selects the container, or it has none. */
bool admission_selects(const struct target *target, const struct container *container);

/*
 * Whether a process in an admitted proxy's network namespace may be probed as its likely app. With
 * patterns it must be selected or in the same pod, since that namespace may be the host's.
 */
bool admission_allows_beside(const struct target *target, pid_t proxy, pid_t pid);
