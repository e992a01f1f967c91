/* What a service does before it traces: it waits out earlier failures, and then for its port. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "discover/target.h"

/* A trace that has lasted this long was no failure, however it ends. */
#define TRACE_STEADY_US (600 * 1000000LL)

/*
 * `path` counts the starts that have not ended well. Returns its descriptor, with this start
 * counted and the seconds to wait before it in `delay_s`; or -1 with errno.
 */
int trace_backoff_open(const char *path, int *delay_s);

/* Sets the count back to none. It works in the sandbox, and takes -1 for no file. */
void trace_backoff_clear(int fd);

/* These return false if a signal has asked hooklag to stop. They load and attach nothing. */
bool trace_wait_seconds(int seconds);
bool trace_wait_for_port(const struct target *target);
