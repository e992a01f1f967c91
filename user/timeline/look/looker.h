/* The state of one look at the callbacks that are open. */
#pragma once

#include "timeline/join/joiner.h"

/*
 * Some searches cost more with each open request, for each open request. A look takes the oldest
 * first, and says "unknown" of the rest once one of these has run out.
 */
#define LOOK_STEPS_MAX 500000 /* through a proxy's requests, tries and dials */
#define LOOK_CALLS_MAX 150000 /* that are searched, to infer what handlers wait for */
#define LOOK_TWINS_MAX 256    /* tries that are described for identical requests */

struct looker {
	struct joiner *joiner;
	int64_t steps, calls, twins; /* that are left */
};
