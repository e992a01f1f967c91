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

/* A published port, and the port inside the container to which its relay passes it. */
struct target_relay {
	uint16_t port, inner_port;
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

	/* No flag sets these. resolve.h does, where it follows a relay, and sets any_netns too. */
	struct target_relay relays[TARGET_PORTS_MAX];
	size_t relay_count;
	size_t inner_port_count;   /* so many of the last `ports` count only behind a relay */
	uint32_t home_netns_inode; /* the relays and the other ports count only there; or 0 */
};
