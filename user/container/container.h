/* Learns a process's container from the host's own files. It asks no daemon. */
#pragma once

#include <sys/types.h>

#include "container/clues.h"
#include "record/record.h"

/* False, with every member null, if the process is in no container or has gone. */
bool container_of(pid_t pid, struct container *container);

/*
 * The same for a process that may have gone. `own` is of hooklag, whose own container is the host.
 * Returns false if a name is missing that an engine may yet write.
 */
bool container_identify(const struct container_clues *clues, const struct container_clues *own,
			struct container *container);
