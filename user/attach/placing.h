/* Puts probes in one file: finds their sites, chooses their programs, and starts their guard. */
#pragma once

#include "attach/guard.h"
#include "discover/target.h"
#include "elf/probe_spec.h"

struct hooklag_bpf;

/* What a file is probed for: any of the built-in purposes, or one of the user's probes. */
enum purpose {
	FOR_TLS = 1 << 0,
	FOR_ENTRY = 1 << 1,
	FOR_ROLE = 1 << 2,
	FOR_USER = 1 << 3 /* shifted left by an enum target_probe */
};

struct placing {
	struct hooklag_bpf *bpf;
	const struct probe_spec *specs; /* by enum target_probe */
	int fd;
	const char *path; /* for messages */
	unsigned purposes;
	bool always_guard; /* even with no site, as the file may be only half written */

	/* The results. */
	struct guard guard;
	bool has_probes, shows_role, reads_tls, tls_is_partial;
};

/*
 * Fills in the results. There is no guard if nothing was placed, and a failure is a warning.
 * Returns false if a later try may succeed, as when a limit on processes was reached.
 */
bool placing_run(struct placing *placing);
