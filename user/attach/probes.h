/* Decides which files are probed, and for what: the receiver's, and those that the user names. */
#pragma once

#include "attach/probed.h"
#include "discover/surveyed.h"

struct probes;

/*
 * Finds the target's --entry, --done and --visible, and attaches nothing. Returns NULL with one
 * line of cause and remedy in `error`.
 */
struct probes *probes_find(const struct target *target, const struct survey *survey, char *error,
			   size_t error_size);

/* Places those probes, and the built-in ones of the surveyed processes. A failure is a warning. */
void probes_attach(struct probes *probes, struct hooklag_bpf *bpf, struct kernel_shared *shared,
		   const struct target *target, const struct survey *survey);

/* Covers the files of a process that came later. False if it has gone. */
bool probes_follow(struct probes *probes, const struct survey_process *process);

/* Fills in what to poll. When any of them is readable, call probes_renew. */
void probes_watch(const struct probes *probes, struct pollfd fds[PROBED_FILES_MAX]);

/* Probes anew each file that has been overwritten, or whose guard has died. */
void probes_renew(struct probes *probes);

/* Removes the probes that nothing needs, and adds those that are due. Call it every second. */
void probes_tend(struct probes *probes);

/* Returns when every probe is gone. */
void probes_remove(struct probes *probes);

/* Whether this file, a module of Apache, has the probes that show its use. */
bool probes_show_role_in(const struct probes *probes, int fd);

/* The name of the first file whose TLS is read, or "". */
const char *probes_tls_file(const struct probes *probes);

/* Whether one of the user's probes passes an event id. */
bool probes_have_id(const struct probes *probes);
