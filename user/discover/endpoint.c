#include "discover/endpoint.h"

#include <arpa/inet.h>
#include <stdio.h>

bool endpoint_accepts(const struct endpoint *listener, const struct endpoint *destination)
{
	const struct in6_addr *address = &listener->address;
	bool any_v4 = IN6_IS_ADDR_V4MAPPED(address) && !address->s6_addr32[3];

	return listener->port == destination->port &&
	       (IN6_IS_ADDR_UNSPECIFIED(address) ||
		IN6_ARE_ADDR_EQUAL(address, &destination->address) ||
		(any_v4 && IN6_IS_ADDR_V4MAPPED(&destination->address)));
}

char *endpoint_text(char out[RECORD_ADDRESS_SIZE], const struct endpoint *endpoint)
{
	bool is_v4 = IN6_IS_ADDR_V4MAPPED(&endpoint->address);
	char address[INET6_ADDRSTRLEN];

	inet_ntop(is_v4 ? AF_INET : AF_INET6, endpoint->address.s6_addr + (is_v4 ? 12 : 0), address,
		  sizeof(address));
	snprintf(out, RECORD_ADDRESS_SIZE, is_v4 ? "%s:%u" : "[%s]:%u", address, endpoint->port);
	return out;
}

bool endpoint_has_tls_port(const struct endpoint *endpoint)
{
	return endpoint->port == 443 || endpoint->port == 8443 || endpoint->port == 9443;
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
	return IN6_IS_ADDR_V4MAPPED(&endpoint->address) ? endpoint->address.s6_addr[12] == 127
							: IN6_IS_ADDR_LOOPBACK(&endpoint->address);
}

bool endpoint_parse_address(const char *text, struct in6_addr *address)
{
	*address = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
	return inet_pton(AF_INET, text, &address->s6_addr[12]) == 1 ||
	       inet_pton(AF_INET6, text, address) == 1;
}
