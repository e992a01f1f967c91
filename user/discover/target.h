/* What the user asked to trace, as `trace` and `doctor` both take it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "record/record.h"

#define TARGET_PORTS_MAX 16
#define TARGET_ROLES_MAX 16
#define TARGET_CONTAINERS_MAX 16

enum target_probe {
	TARGET_ENTRY,
	TARGET_DONE,
	TARGET_VISIBLE,
	TARGET_PROBE_COUNT,
};

struct target_role {
	char name[16]; /* a process name, cut as the kernel cuts it */
	enum role role;
};

struct target {
	uint16_t ports[TARGET_PORTS_MAX];
	size_t port_count;
	const char *netns; /* or NULL */
	bool any_netns;	   /* every network namespace, later ones too, that admission.h admits */
	const char *containers[TARGET_CONTAINERS_MAX]; /* patterns; they imply any_netns */
	size_t container_count;
	int64_t pid; /* or 0 */
	struct target_role roles[TARGET_ROLES_MAX];
	size_t role_count;
	const char *probes[TARGET_PROBE_COUNT]; /* SPEC as typed, or NULL */
};
