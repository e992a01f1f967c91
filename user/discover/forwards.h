/*
 * Where a relay passes a published port, by its own words. Each function returns the port inside
 * the container, or 0 if the text does not pass `port` on.
 */
#pragma once

#include "discover/endpoint.h"

/* `words` is a command line, with spaces between its words. It is cut up. */
uint16_t forwards_of_docker_proxy(char *words, uint16_t port, struct in6_addr *address);
uint16_t forwards_of_pasta(char *words, uint16_t port);

/* `json` is a container's hostconfig.json or config.v2.json. */
uint16_t forwards_of_docker_file(const char *json, uint16_t port);
