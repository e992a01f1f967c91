/* What a balancer's headers say of a request: whose it is, and when the balancer took it. */
#pragma once

#include <stddef.h>

#include "provider/facts.h"

/* Starts zeroed. Each member has a bit for each header that is read, the preferred one lowest. */
struct balancer_headers {
	uint8_t seen, gave_address, gave_time;
};

/* Takes any header of the request, and fills `forwarded_for` and `balancer_at`. */
void balancer_header(struct balancer_headers *headers, struct provider_facts *facts,
		     const char *lower_name, size_t name_length, const char *value,
		     size_t value_length);

/* The balancer's time, or null if no queue and no clock that is merely wrong could explain it. */
int64_t balancer_plausible_at(int64_t balancer_at, int64_t arrived_at);
