/* The signals that end a trace. They are never delivered: they stay blocked and pending. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct signals {
	sigset_t stop;
	int fd; /* becomes readable once one is pending */
};

/*
 * Also ignores SIGPIPE and SIGXFSZ, so that a write fails where it would have killed the process.
 * Call it before starting threads, which inherit the mask. False with errno on failure.
 */
bool signals_block(struct signals *signals);

bool signals_ask_to_stop(const struct signals *signals);
