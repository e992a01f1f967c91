/* Finds the names that belong to a container's id, in the files of whichever engine made it. */
#pragma once

#include "container/cgroup.h"

struct container_query {
	struct container_cgroup cgroup;
	int root;	/* the host's root folder, or the engine's */
	int supervisor; /* the supervisor's folder in /proc, or -1 */
};

/* Fills in names for `container->id`, and returns whether that included its own. */
bool container_engines_name(const struct container_query *query, struct container *container);
