/* Finds the FILE of --entry, --done or --visible. */
#pragma once

#include "discover/surveyed.h"

/*
 * Opens `path` as the first of these finds it: the surveyed processes' mappings; the programs of
 * other processes, unless the survey has no ports; the surveyed processes' roots; hooklag's own,
 * unless the target has patterns. Returns a descriptor, or -errno.
 */
int probe_file_open(const struct survey *survey, const char *path);
