/* The directives with which nginx, HAProxy, Apache and Caddy listen, and pass requests on. */
#pragma once

#include "discover/config.h"

/* NULL for a server whose configuration is not read. */
const struct config_dialect *dialect_of(const char *process_name);
