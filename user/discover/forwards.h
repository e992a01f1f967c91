/*
 * Where a relay passes a published port, by its own words. Each function returns the port inside
 * the container, or 0 if the text does not pass `port` on.
 */
#pragma once

#include "discover/endpoint.h"

/* `words` is a command line, with spaces between its words. It is cut up. */
uint16_t forwards_of_docker_proxy(char *words, uint16_t port, struct in6_addr *address);
uint16_t forwards_of_pasta(char *words, uint16_t port);
/* This one reads the container's files too, below the folder `root`. */
uint16_t forwards_of_dockerd(char *words, int root, const char *container_id, uint16_t port);
