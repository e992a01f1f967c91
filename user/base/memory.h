/* Allocations that the program cannot go on without, and pages that it can. */
#pragma once

#include <stddef.h>

/* Says that memory has run out, and ends the process with exit code 2. */
_Noreturn void memory_exhausted(void);

/* Returns the whole pages among these bytes to the kernel. Their contents are lost. */
void memory_give_back(void *start, size_t size);

/* Unmaps the pages of code and constants that have been used so far. Each comes back at need. */
void memory_give_back_code(void);

/* Takes what an allocator returned. */
__attribute__((returns_nonnull)) static inline void *memory_checked(void *block)
{
	if (!block)
		memory_exhausted();
	return block;
}
