/* Tells the collector of the requests that were read before the attach, for as long as they hang.
 */
#pragma once

#include "discover/unanswered.h"

struct earlier {
	int fds[2]; /* a pipe, whose first end becomes the attachment's `earlier_fd` */
	struct survey survey;
	struct unanswered_look look;
	int64_t attached_mono_us, due_mono_us;
	bool is_done;
};

/*
 * Call it once the tracepoints are attached. It takes over the survey, and does not look yet, so
 * that the trace starts no later. Returns 0 or -errno.
 */
int earlier_start(struct earlier *earlier, const struct survey *survey);

/* Looks again if that is due. Once no such request is left, it never does. */
void earlier_tend(struct earlier *earlier);
