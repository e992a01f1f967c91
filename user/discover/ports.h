/* Short lists of ports. */
#pragma once

#include <stdbool.h>

#include "discover/target.h"

bool ports_have(const uint16_t *ports, size_t count, uint16_t port);

/* Adds the port unless it is there. False if the list is full. */
bool ports_add(uint16_t ports[TARGET_PORTS_MAX], size_t *count, uint16_t port);

/* "port 443", or "ports 80, 443". The macro's result lasts until the end of the enclosing block. */
#define PORTS_TEXT_SIZE (8 + 7 * TARGET_PORTS_MAX)
char *ports_text(char out[PORTS_TEXT_SIZE], const uint16_t *ports, size_t count);
#define PORTS_TEXT(ports, count) ports_text((char[PORTS_TEXT_SIZE]){0}, (ports), (count))
