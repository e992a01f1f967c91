/* Chooses the rules of placement for a file's instruction set. */
#pragma once

#include "elf/arm64.h"
#include "elf/x86.h"

static inline const struct placer *placer_for(uint16_t machine)
{
	return machine == EM_X86_64 ? &x86_placer : &arm64_placer;
}
