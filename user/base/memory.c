#include "base/memory.h"

#include <unistd.h>

void memory_exhausted(void)
{
	static const char message[] = "hooklag: out of memory; free some, or raise its limit\n";

	/* Not stdio and exit: they may allocate, or wait for a lock that another thread holds. */
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(2);
}
