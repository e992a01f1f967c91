/* Sums time by path, to find the path that took most of it. */
#pragma once

#include <stddef.h>

#include "record/record.h"

#define SHARES_MAX 16

/* A request's path as its sender gave it. `text` is NULL where none is known. */
struct path {
	const char *text; /* not terminated */
	size_t length;
};

/* Starts zeroed. */
struct shares {
	uint64_t total_ns;
	size_t count;
	struct share {
		uint64_t hash, ns;
		struct path path;
	} items[SHARES_MAX];
};

/* The path's text must outlive the shares. */
void shares_add(struct shares *shares, struct path path, uint64_t ns);

/* Gives the empty text if no path is known for the largest share. */
void shares_name_largest(const struct shares *shares, char path[RECORD_PATH_SIZE]);
