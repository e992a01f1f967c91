/* An IP address and a port. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "record/record.h"

/* An IPv4 address is held in its IPv4-mapped form. */
struct endpoint {
	struct in6_addr address;
	uint16_t port;
};

/* Whether a socket that listens at `listener` takes connections to `destination`. */
bool endpoint_accepts(const struct endpoint *listener, const struct endpoint *destination);
char *endpoint_text(char out[RECORD_ADDRESS_SIZE], const struct endpoint *endpoint);

/* Whether the port is one that speaks TLS by convention. Only traffic can show that it does. */
bool endpoint_has_tls_port(const struct endpoint *endpoint);

bool endpoint_is_loopback(const struct endpoint *endpoint);

/* Takes IPv4 or IPv6, in numbers. */
bool endpoint_parse_address(const char *text, struct in6_addr *address);
