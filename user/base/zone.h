/* Time zones. A loaded zone needs no file and no system call, so it works in the sandbox. */
#pragma once

#include <stdint.h>

struct zone;

/*
 * `name` is "Asia/Manila", "UTC", "+08:00", "UTC+8" or "-0530"; NULL is this host's zone. Returns
 * NULL for an unknown name. It changes TZ for a moment, so call it before any thread starts.
 */
struct zone *zone_load(const char *name);
void zone_free(struct zone *zone);

/* Seconds east of UTC at that instant. A NULL zone is UTC. */
int zone_offset_s(const struct zone *zone, int64_t at);
