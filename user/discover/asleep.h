/* How long a thread has been asleep, from the scheduler's note of when it last ran. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Starts as all zeroes, and is good for a moment only. */
struct cpu_clocks {
	struct cpu_clock *list; /* to be freed */
	size_t count;
};

/* The thread must not be running. The result is a lower bound, and 0 where the kernel has none. */
int64_t asleep_us(struct cpu_clocks *clocks, pid_t pid, pid_t tid);
