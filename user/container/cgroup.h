/* What the path of a process's cgroup says of its container. */
#pragma once

#include "record/record.h"

#define CONTAINER_ID_DIGITS 64
#define CONTAINER_POD_UID_SIZE 40

struct container_cgroup {
	char id[RECORD_CONTAINER_ID_SIZE]; /* of the innermost container; LXC's is its name */
	char pod_uid[CONTAINER_POD_UID_SIZE];
	uint32_t user; /* whose slice it is in, or 0 */
	bool is_service;
};

/* Adds to `found`, which starts as zeroes. A container that `own_path` is in too does not count. */
void container_cgroup_parse(const char *path, const char *own_path, struct container_cgroup *found);

/* Whether it is 64 hexadecimal digits, as the ids of Docker, containerd, CRI-O and Podman are. */
bool container_is_long_id(const char *text);
