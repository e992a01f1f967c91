/*
 * The privileged half of `trace`: a child process that loads the BPF programs, owns every probe,
 * follows new processes, and exits when its parent does. It never reads the ring of events.
 */
#pragma once

#include <sys/types.h>

#include "discover/target.h"

struct attachment {
	int ring_fd, shared_fd; /* for drain_open */
	int peer_fd;		/* becomes readable if the attacher dies */
	pid_t pid;
	char description[512]; /* "port 443: nginx (proxy, 4 processes, TLS by libssl.so.3)" */
	bool edge_is_proxy, has_id_probe;
	/* Set where it is known from the start that the port's traffic cannot be read. */
	enum unseen_reason unseen;
	char unseen_process[16];
};

/*
 * Returns 0 once every probe is attached; warnings have gone to stderr by then. Otherwise returns
 * -errno, with one line of cause and remedy in `error`. Call it before starting any thread.
 */
int attach_start(const struct target *target, struct attachment *attachment, char *error,
		 size_t error_size);

/* Ends the attacher and waits until it has detached. Needs no privilege. */
void attach_stop(struct attachment *attachment);
