/* The waits before an attach. Each returns false if SIGINT or SIGTERM ended it. */
#pragma once

#include <stdbool.h>

#include "base/complaint.h"
#include "discover/target.h"

bool wait_seconds(int seconds);

/*
 * Waits until a server listens on the target's ports, and says so first if none does yet. A target
 * with `any_netns` needs no server, unless it is to take its ports from one.
 */
bool wait_for_port(const struct target *target, complaint *complain);
