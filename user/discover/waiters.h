/* The connections that wait at the surveyed listeners. */
#pragma once

#include "discover/surveyed.h"

/* A connection that has not been accepted, or that holds bytes which nobody has read. */
struct waiter {
	size_t listener; /* an index */
	char peer[RECORD_ADDRESS_SIZE];
	bool accepted;
	int64_t age_us; /* since it was established; if accepted, since its last bytes came */
	uint32_t unread_bytes;
};

/* The TCP connections that wait at the survey's listeners now, oldest first. Free the result. */
struct waiter *waiters_list(const struct target *target, const struct survey *survey,
			    size_t *count);
