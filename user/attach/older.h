/* Shows the BPF programs the listeners and connections that are older than the attach. */
#pragma once

#include "discover/presence.h"

struct hooklag_bpf;

/* For a target that is one network namespace. A listener that is missed is learnt at an accept. */
void older_show(const struct hooklag_bpf *bpf, const struct survey *survey,
		const struct presence *presence);

/* For any other. It makes its own search, since servers may have started after the survey. */
void older_show_everywhere(const struct hooklag_bpf *bpf, const struct target *target);
