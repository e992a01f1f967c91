/* The listeners that containers hold, in every network namespace. */
#pragma once

#include "discover/labels.h"
#include "discover/walk.h"

struct hosted_listener {
	struct endpoint endpoint;
	const struct process *holder; /* in the walk's table */
	struct container container;
};

struct hosted {
	struct hosted_listener *list; /* to be freed */
	size_t count;
};

/* Those on these ports, or on any port if `port_count` is 0. A relay's are left out. */
struct hosted hosted_find(struct walk *walk, const uint16_t *ports, size_t port_count);

/* The containers that listen on these ports. The caller frees the list. */
struct labels hosted_labels(struct walk *walk, const uint16_t *ports, size_t port_count);

/* "web (ports 80, 443), db (port 5432) and 2 more", or "" if no container listens at all. */
#define HOSTED_TEXT_SIZE 256
char *hosted_text(char out[HOSTED_TEXT_SIZE], const struct hosted *hosted);
