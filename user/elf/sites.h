/* The work of inspect.h on an image in memory. It does no I/O, so tests and fuzzers call it. */
#pragma once

#include "elf/image.h"
#include "elf/inspect.h"

void sites_find_builtin(const struct elf_image *image, struct inspection *inspection);

/* Returns 0, or -errno with the cause and the remedy in the inspection's warning. */
int sites_find_spec(const struct elf_image *image, const struct probe_spec *spec,
		    struct inspection *inspection);
