/* Tells the BPF programs what each Apache on this host is: a proxy, an app, or either. */
#pragma once

#include "attach/probes.h"

struct apaches {
	int map_fd;
	const struct target *target;
	const struct probes *probes;
};

/* These read /proc, and probe nothing. The first takes any process of an Apache. */
void apaches_tell_of(const struct apaches *apaches, pid_t pid);
void apaches_tell_of_all(const struct apaches *apaches);
