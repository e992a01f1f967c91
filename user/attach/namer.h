/*
 * The namer: a root process that learns each tenant's container, and tells the collector. It is
 * apart from the attacher, which can be busy for seconds, and which a hung file system must not
 * stop.
 */
#pragma once

#include <stdint.h>

#include "discover/surveyed.h"

struct hooklag_bpf;

struct namer {
	pid_t pid;
	int news_fd; /* the collector's end: a struct tenant_news in each message */
};

/* Call it before attaching. It shows the survey's processes. 0, or -errno with a line in `error`.
 */
int namer_start(struct namer *namer, const struct hooklag_bpf *bpf, const struct target *target,
		const struct survey *survey, char *error, size_t error_size);

/* Shows a process that is older than the attach, with a listener of its or else 0. */
void namer_show(const struct hooklag_bpf *bpf, pid_t pid, uint32_t socket_inode);

/* Takes one that is all zeroes, too. */
void namer_stop(const struct namer *namer);
