/* Whether an Apache is a proxy, an app or either, by the modules that it has loaded. */
#pragma once

#include "bpf/role_events.h"
#include "discover/processes.h"

struct apache_modules {
	enum apache_kind kind; /* never APACHE_WATCHED, which needs probes */
	/* Each module that runs an app or passes requests on is one whose use can be seen. */
	bool can_be_watched;
	char app[32]; /* the file of one that runs an app, or "" */
};

/* APACHE_UNKNOWN if the process has gone. */
struct apache_modules apache_read_modules(pid_t pid);

/* Whether a module's file must be probed for its use to be seen. */
bool apache_needs_probes(const char *base_name);

/* Its parent, if that runs the same program under one of Apache's names; else its own pid. */
pid_t apache_master_of(const struct process *process);

/* The key that the BPF programs make for this master. False if it has gone. */
bool apache_key_of(pid_t master, struct apache_key *key);
