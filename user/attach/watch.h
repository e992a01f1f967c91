/* Tells the collector, through the shared page, until when the traced servers were listening. */
#pragma once

#include "bpf/events.h"
#include "bpf/process_events.h"
#include "discover/presence.h"

#define WATCH_INTERVAL_MS 500

struct hooklag_bpf;

struct watch {
	struct presence presence;
	const struct hooklag_bpf *bpf;
	struct kernel_shared *shared;
};

/* Call it once the tracepoints are attached. It also marks the connections that are older. */
void watch_start(struct watch *watch, const struct hooklag_bpf *bpf, struct kernel_shared *shared,
		 const struct target *target, const struct survey *survey);

void watch_look(struct watch *watch);

/* A server that starts anew shows the way back into a namespace in which nothing was listening. */
void watch_take_notice(struct watch *watch, const struct process_notice *notice);
