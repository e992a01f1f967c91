/* Socket addresses as records spell them. */
#pragma once

#include "bpf/events.h"
#include "record/record.h"

/* "ip:port", "[ip6]:port" or "unix:" and `path`; "" where there is none. `path` may be NULL. */
void address_format(char text[RECORD_ADDRESS_SIZE], const struct event_address *address,
		    const char *path);
