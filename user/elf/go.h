/* The table of functions that every Go program keeps for its stack traces, even when stripped. */
#pragma once

#include "elf/image.h"

bool go_is_program(const struct image *image);

/* Returns false if there is no table in the format of Go 1.18 or later. */
bool go_each_function(const struct image *image, image_visitor *visit, void *context);
