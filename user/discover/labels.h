/* Names some containers in a message, which stays short however many there are. */
#pragma once

#include <stddef.h>

#include "record/container.h"

#define LABELS_TEXT_SIZE 200

struct labels {
	char (*list)[CONTAINER_LABEL_SIZE]; /* sorted, and each once; to be freed */
	size_t count;
};

/* Adds nothing for a process outside a container. */
void labels_add(struct labels *labels, const struct container *container);

bool labels_are_same(const struct labels *a, const struct labels *b);

/* "web-1, web-2, web-3 and 47 more", safe for a terminal. */
char *labels_text(char out[LABELS_TEXT_SIZE], const struct labels *labels);
#define LABELS_TEXT(labels) labels_text((char[LABELS_TEXT_SIZE]){0}, (labels))
