#include "discover/ports.h"

#include <stdio.h>

bool ports_have(const uint16_t *ports, size_t count, uint16_t port)
{
	for (size_t i = 0; i < count; i++)
		if (ports[i] == port)
			return true;
	return false;
}

bool ports_add(uint16_t ports[TARGET_PORTS_MAX], size_t *count, uint16_t port)
{
	if (ports_have(ports, *count, port))
		return true;
	if (*count == TARGET_PORTS_MAX)
		return false;
	ports[(*count)++] = port;
	return true;
}

char *ports_text(char out[PORTS_TEXT_SIZE], const uint16_t *ports, size_t count)
{
	int used = snprintf(out, PORTS_TEXT_SIZE, count > 1 ? "ports" : "port");

	for (size_t i = 0; i < count; i++)
		used += snprintf(out + used, PORTS_TEXT_SIZE - used, "%s %u", i ? "," : "",
				 ports[i]);
	return out;
}
