/* The files that a process has mapped as code, and paths as that process sees them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define MAPPING_LINK_SIZE 96

struct mapping {
	pid_t pid;
	const char *path; /* as it was when mapped */
	unsigned long start, end;
};

/* Returns true to end the walk. */
typedef bool mapping_visitor(void *context, const struct mapping *mapping);

/* Visits the executable mappings of files. Returns 0 or -errno. */
int mapping_each(pid_t pid, mapping_visitor *visit, void *context);

/* The mapping's path in /proc/PID/map_files, which leads to its file even once that is replaced. */
const char *mapping_link(const struct mapping *mapping, char link[MAPPING_LINK_SIZE]);

/* These return a descriptor for reading, or -errno. The second looks in the process's own root. */
int mapping_open(const struct mapping *mapping);
int mapping_open_path(pid_t pid, const char *path);
/* As the last, but the descriptor is an O_PATH one, and may be of any kind of file. */
int mapping_find_path(pid_t pid, const char *path);
