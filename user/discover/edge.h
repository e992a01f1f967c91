/* Finds the target's ports, and the listeners and processes that hold them. */
#pragma once

#include "discover/walk.h"

/* `netns` is the target's, with its listeners read. Returns 0, or -errno with the walk's error. */
int edge_add(struct walk *walk, const struct netns *netns);
