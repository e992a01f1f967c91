/* The process of `top` that owns the terminal. It draws the frames that its collector sends. */
#pragma once

#include "base/complaint.h"
#include "top/feed.h"

struct display_setup {
	const char *user; /* as for sandbox_find_user */
	/* Runs in a child process. Returns whether the trace ended well. */
	bool (*collect)(void *context, struct feed *feed);
	void *context;
	complaint *complain;
};

/*
 * Returns once the collector has ended, and all that it wrote has been printed. False, after a
 * message, if either process failed. This process is left confined, so call it once.
 */
bool display_run(const struct display_setup *setup);
