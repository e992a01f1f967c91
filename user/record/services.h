/* Tells what kind of server an app calls. */
#pragma once

#include <stddef.h>

#include "record/record.h"

/*
 * By the name of its process, or else by its port or its unix socket's path. Those that are unknown
 * are "" or 0. Never SERVICE_SELF.
 */
enum service services_find(const char *process, uint16_t port, const char *path, size_t path_size);
