/*
 * Settles a target's ports before it is surveyed. It takes them from the containers if none is
 * given, and follows a published port through its relay to the container.
 */
#pragma once

#include "discover/published.h"

/*
 * Returns 0, or -errno with one line of cause and remedy: -ECONNREFUSED if a container has yet to
 * listen, or -EREMOTE if a relay cannot be followed. Other faults are left for the survey to
 * explain. `tell` may be NULL.
 */
int resolve_target(struct target *target, published_listener *tell, void *context, char *error,
		   size_t error_size);
