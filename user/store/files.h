/* The open files of a store, in an order that does not depend on how they were given. */
#pragma once

#include "store/source.h"

struct files {
	struct shared shared;
	bool failed; /* it has complained, and nothing more can be read */
	size_t count;
	struct source *sources;
};

/* False after a complaint. Close them even then. */
bool files_open(struct files *files, char *const *paths, size_t count, complaint *complain);
void files_close(struct files *files);
