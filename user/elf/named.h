/* Searches an image for a probe that the user named. elf.c calls it in the sandbox. */
#pragma once

#include "elf/image.h"
#include "elf/probe_spec.h"
#include "elf/sites.h"

/* Returns 0, or -errno with the cause and the remedy in the warning of `sites`. */
int named_find(const struct image *image, const struct probe_spec *spec, struct sites *sites);
