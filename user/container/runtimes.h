/* Finds a container that its cgroup does not name, in the state of runc or crun. */
#pragma once

#include "container/clues.h"
#include "record/record.h"

/*
 * Fills in the id of the container that has this first process. `user` may be 0. Returns false if
 * that may be one whose state is yet to be written, as `crun run` does once the program has
 * started.
 */
bool container_runtimes_find(int root, uint32_t user, const struct container_clues *clues,
			     struct container *container);
