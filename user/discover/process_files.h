/* The program and the libraries that a process runs. Their contents are for elf/ to read. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/file.h"
#include "elf/library.h"

/*
 * Calls `visit` with an open descriptor for each mapped file of the process that may hold probe
 * sites: its executable and its known libraries, opened through /proc/PID/map_files so that a
 * replaced or containerised file is the one in use. Closes it afterwards. Returns 0 or -errno.
 */
int process_files_each(pid_t pid, void (*visit)(void *context, int fd, const char *path),
		       void *context);

bool process_files_is_32_bit(pid_t pid);

/* Whether the process runs this file, or has mapped it under this base name. */
bool process_files_include(pid_t pid, const struct file_identity *identity, const char *name);

/* The first TLS library that the process has mapped and that hooklag cannot read, or NULL. */
const struct library *process_files_unreadable_tls(pid_t pid);

/* Gives the link that opens the program, and the path that it was started from. 0 or -errno. */
int process_files_program(pid_t pid, char link[64], char path[PATH_MAX]);
