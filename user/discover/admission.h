/* Which servers belong to a target that is not one network namespace. */
#pragma once

#include <sys/types.h>

#include "discover/target.h"

/* Whether the process, which holds a socket of a traced port, is to be traced. */
bool admission_allows(const struct target *target, pid_t pid);

/* The same, where the port is known. A process may be admitted on some of the ports only. */
bool admission_allows_port(const struct target *target, pid_t pid, uint16_t port);

/* Whether only some servers are admitted. Otherwise all are, except relays such as docker-proxy. */
bool admission_is_narrow(const struct target *target);
