/*
 * The collector of `top`, as a child of the display. It has a session of its own and no descriptor
 * of the terminal, so that Ctrl-Z and Ctrl-S do not reach it, and nothing that it writes is drawn
 * over the screen.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct child {
	pid_t pid;
	int out_fd, err_fd; /* its stdout and stderr; reading them never waits */
	/* Once this is closed, as it is however the display ends, the child gets a SIGTERM. */
	int lifeline_fd;
};

/* Runs `run` in the child, which exits with its result. False with errno on failure. */
bool child_start(struct child *child, int (*run)(void *context), void *context);
