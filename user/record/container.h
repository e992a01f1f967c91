/* How a container is chosen and shown. */
#pragma once

#include "record/record.h"

/* Whether a --container pattern selects it. No pattern selects a process outside a container. */
bool container_matches(const struct container *container, const char *pattern);

/* One name that tells it from its replicas: "shop/pay-7d9f-x2k", or "shop-app-1"; or "". */
#define CONTAINER_LABEL_SIZE (RECORD_NAME_SIZE + RECORD_CONTAINER_SIZE)
const char *container_label(const struct container *container, char out[CONTAINER_LABEL_SIZE]);
