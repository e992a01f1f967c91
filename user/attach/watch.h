/* Tells the collector, through the shared page, until when the traced servers were listening. */
#pragma once

#include "attach/servers.h"
#include "bpf/process_events.h"

#define WATCH_INTERVAL_MS 500

struct watch {
	const struct target *target;
	struct presence presence; /* for a target that is one network namespace */
	struct servers servers;	  /* for any other */
	const struct hooklag_bpf *bpf;
	struct kernel_shared *shared;
	uint32_t changes; /* the kernel side's count of them, as the last look began */
};

/* Call it once the tracepoints are attached. It also shows them the sockets that are older. */
void watch_start(struct watch *watch, const struct hooklag_bpf *bpf, struct kernel_shared *shared,
		 struct probes *probes, const struct target *target, const struct survey *survey);

void watch_look(struct watch *watch);

/* Looks at once if a listener has come or gone. */
void watch_take_notice(struct watch *watch, const struct process_notice *notice);
