/* The attacher: the root process that attach_start forks. */
#pragma once

#include "attach/attachment.h"
#include "discover/target.h"

/* The attacher's first message. With a `status` of 0 come the attachment's first four fds. */
struct attacher_report {
	int status;
	struct attachment attachment;
	char error[4096];
};

#define ATTACHER_FD_COUNT 4

/* Attaches, reports, and follows new processes until the other end of `peer_fd` closes. */
_Noreturn void attacher_run(const struct target *target, int peer_fd);
