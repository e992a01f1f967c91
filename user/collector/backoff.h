/*
 * A file that counts the starts that have not ended well. Each attach patches the kernel's code, so
 * a service that keeps failing must try less and less often.
 */
#pragma once

#include <stdbool.h>

#include "base/complaint.h"
#include "base/time.h"

/* A trace that has lasted this long does not count as a failed start, however it ends. */
#define BACKOFF_STEADY_US (10 * MINUTE_US)

/* All zeroes where no file is kept. */
struct backoff {
	bool is_open;
	int fd;
	complaint *complain;
};

/* Counts this start, and gives the time to wait before it. False after a complaint. */
bool backoff_open(struct backoff *backoff, const char *path, complaint *complain, int *delay_s);

/* Sets the count back to zero. It works in the sandbox. */
void backoff_clear(const struct backoff *backoff);
