/*
 * The servers of a target that spans network namespaces. The kernel side lists their listeners, and
 * this judges which are traced. It holds nothing open in a namespace, so it keeps none alive.
 */
#pragma once

#include "attach/homes.h"
#include "discover/presence.h"

struct hooklag_bpf;
struct probes;

struct servers {
	const struct hooklag_bpf *bpf;
	struct probes *probes;
	const struct target *target;
	struct homes homes;
	uint64_t looked_mono_ns; /* as the last look began */
	/* By the target's ports. */
	bool has_listened[TARGET_PORTS_MAX], was_listening[TARGET_PORTS_MAX];
	struct sighting *known; /* the listeners at the last look, sorted */
	size_t known_count;
};

void servers_start(struct servers *servers, const struct hooklag_bpf *bpf, struct probes *probes,
		   const struct target *target);

/* Judges the new listeners, and probes the files of those that it admits. */
struct presence_news servers_look(struct servers *servers);
