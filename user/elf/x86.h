/* Placement on x86-64, by decoding the whole function. */
#pragma once

#include "elf/placement.h"

extern const struct placer x86_placer;
