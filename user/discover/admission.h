/* Which servers belong to a target that is not one network namespace. */
#pragma once

#include <sys/types.h>

#include "discover/target.h"

/* Whether the process, which holds a socket of a traced port, is to be traced. */
bool admission_allows(const struct target *target, pid_t pid);
