/* Searches an image for the known libraries. elf.c calls it in the sandbox. */
#pragma once

#include "elf/image.h"
#include "elf/sites.h"

void builtin_find(const struct image *image, struct sites *sites);
