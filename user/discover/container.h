/* Learns a process's container from the host's own files. It asks no daemon. */
#pragma once

#include <sys/types.h>

#include "record/record.h"

/* False, with every member null, if the process is in no container or has gone. */
bool container_of(pid_t pid, struct container *container);
