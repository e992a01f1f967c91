/* Placement on arm64: a function's first instruction, and its RETs. */
#pragma once

#include "elf/placement.h"

extern const struct placer arm64_placer;
