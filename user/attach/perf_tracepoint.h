/* Runs a program on a tracepoint through a perf event, whether or not tracefs is mounted. */
#pragma once

#include <stdbool.h>

bool perf_tracepoint_is_possible(void);

/* `name` is as "raw_syscalls/sys_enter". Returns 0 or -errno. It lasts until the process exits. */
int perf_tracepoint_attach(const char *name, int program_fd);
