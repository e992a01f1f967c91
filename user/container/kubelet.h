/* A container's names, from those of the kubelet's log files. No log is opened. */
#pragma once

#include "record/record.h"

/* Returns whether it found the container's own name. It may find the pod without that. */
bool container_kubelet_name(int root, const char *pod_uid, struct container *container);
