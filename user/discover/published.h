/* The second step of resolving a target: from its published ports to the ports in the containers.
 */
#pragma once

#include "discover/walk.h"

/* Is given one line for each relay that holds a port of the target. */
typedef void published_listener(void *context, bool is_followed, const char *text);

/* Changes `target`, which is the walk's. Returns as resolve_target does. */
int published_follow(struct walk *walk, struct target *target, published_listener *tell,
		     void *context);

/*
 * A trace's ports are fixed at its start. This says so on stderr if the process is a later relay
 * that passes `port` on to another. Call it once the relay's container has had time to start.
 */
void published_warn_if_missed(const struct target *target, pid_t pid, uint16_t port);
