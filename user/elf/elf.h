/*
 * Finds where probes can go in an executable or a library. The file comes from a traced process
 * and is untrusted, so it is parsed in a child that holds no privilege, and the child's answer is
 * checked. Code outside elf/ reads such files through this header alone.
 */
#pragma once

#include "elf/probe_spec.h"
#include "elf/sites.h"

/* Finds the sites of every known library. A function has all of its sites or none. 0 or -errno. */
int elf_find_builtin(int fd, struct sites *sites);
/* The words for one of its errors: "it is damaged, or took too long to read". */
const char *elf_failure(int status);

/* Returns 0, or -errno with one line of cause and remedy, which lists the probes on offer. */
int elf_find_named(int fd, const struct probe_spec *spec, struct sites *sites, char *error,
		   size_t error_size);
