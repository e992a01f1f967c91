/*
 * The privileged half of `trace`: a child process that loads the BPF programs, owns every probe,
 * follows new processes, and exits when its parent does. It never reads the ring of events.
 */
#pragma once

#include "attach/attachment.h"
#include "discover/target.h"

/*
 * Returns 0 once every probe is attached; warnings have gone to stderr by then. Otherwise returns
 * -errno, with one line of cause and remedy in `error`. Call it before starting any thread.
 */
int attach_start(const struct target *target, struct attachment *attachment, char *error,
		 size_t error_size);

/*
 * Has the state of every open connection put in the ring, as no event shows one that is stuck. It
 * waits a second at most. Needs no privilege.
 */
void attach_last_call(const struct attachment *attachment);

/* Ends the attacher and waits until it has detached. Needs no privilege. */
void attach_stop(struct attachment *attachment);
