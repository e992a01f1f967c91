#include "metrics/health.h"

#include <stddef.h>

#include "base/time.h"

/* The attacher looks twice a second, except while it searches a new server's files. */
#define ATTACHER_STUCK_US (15 * SECOND_US)

const char *health_problem(enum health_check check, int64_t attacher_idle_us,
			   const struct store_health *database)
{
	if (attacher_idle_us > ATTACHER_STUCK_US)
		return "the attacher is stopped or stuck, so new servers get no probes; start the trace again";
	if (check == HEALTH_READY && database && database->is_failing)
		return "records cannot be stored; the trace's stderr says why";
	return NULL;
}
