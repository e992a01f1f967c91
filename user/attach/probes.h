/*
 * Decides which files are probed, and for how long. Probes follow a file, not a process, so forks
 * and restarts leave no gap.
 */
#pragma once

#include <poll.h>

#include "discover/survey.h"

#define PROBES_FILES_MAX 96 /* each takes a fanotify group, of which a user has 128 */

struct hooklag_bpf;
struct kernel_shared;
struct probes;

/*
 * Finds the target's --entry, --done and --visible, and attaches nothing. NULL after one line of
 * cause and remedy in `error`.
 */
struct probes *probes_find(const struct target *target, const struct survey *survey, char *error,
			   size_t error_size);

/* Attaches them, and the built-in probes of the surveyed processes. A failure is a warning. */
void probes_attach(struct probes *probes, struct hooklag_bpf *bpf, struct kernel_shared *shared,
		   const struct target *target, const struct survey *survey);

/* Covers the files of a process that came later. False if it has gone. */
bool probes_follow(struct probes *probes, const struct survey_process *process);

/* Fills in what to poll. When any of them is readable, call probes_renew. */
void probes_watch(const struct probes *probes, struct pollfd fds[PROBES_FILES_MAX]);

/* Probes anew each file that has been overwritten, or whose guard has died. */
void probes_renew(struct probes *probes);

/* Removes the probes that nothing needs, and adds those that are due. Call it every second. */
void probes_tend(struct probes *probes);

/* Returns when every probe is gone. */
void probes_remove(struct probes *probes);

/* The name of the first file whose TLS is read, or "". */
const char *probes_tls_file(const struct probes *probes);

/* Whether one of the user's probes passes an event id. */
bool probes_have_id(const struct probes *probes);
