/* Allocations that the program cannot go on without. */
#pragma once

#include <stddef.h>

/* Says that memory has run out, and ends the process with exit code 2. */
_Noreturn void memory_exhausted(void);

/* Takes what an allocator returned. */
__attribute__((returns_nonnull)) static inline void *memory_checked(void *block)
{
	if (!block)
		memory_exhausted();
	return block;
}
