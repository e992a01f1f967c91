/* Whether a trace works, for a supervisor such as a kubelet. Its servers' state plays no part. */
#pragma once

#include <stdint.h>

#include "store/write/health.h"

enum health_check {
	HEALTH_ALIVE, /* fails only for what a restart mends */
	HEALTH_READY, /* also fails while records cannot be stored */
};

/*
 * Returns NULL, or one line that says why the check fails. `attacher_idle_us` is the time since the
 * attacher last looked at the listeners. `database` is NULL for a trace without one.
 */
const char *health_problem(enum health_check check, int64_t attacher_idle_us,
			   const struct store_health *database);
