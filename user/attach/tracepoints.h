/* Attaches the loaded programs that run on tracepoints. They stay until the process exits. */
#pragma once

#include "discover/surveyed.h"

struct hooklag_bpf;

/* Returns 0, or -errno with one line. If an optional program fails, it only warns on stderr. */
int tracepoints_attach(struct hooklag_bpf *bpf, const struct survey *survey, char *error,
		       size_t error_size);

/* Has each open connection's state put in the ring. */
void tracepoints_show_conns(const struct hooklag_bpf *bpf);

/* How often the kernel has not run a program, because it was already running on that CPU. */
uint64_t tracepoints_skipped(const struct hooklag_bpf *bpf);
