/* Time zones. A loaded zone needs no file and no system call, so it works in the sandbox. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct zone;

/*
 * `name` is "Asia/Manila", "UTC", "+08:00", "UTC+8" or "-0530"; NULL is this host's zone. Returns
 * NULL for an unknown name. It changes TZ for a moment, so call it before any thread starts.
 */
struct zone *zone_load(const char *name);
struct zone *zone_fixed(int offset_s);
void zone_free(struct zone *zone);

/* Whether the name has the form of "Asia/Manila", even if zone_load does not know it. */
bool zone_is_place(const char *name);

/* Without the data, zone_load knows only offsets. A message then asks for ZONE_WITHOUT_DATA. */
bool zone_has_data(void);
#define ZONE_WITHOUT_DATA                                                                          \
	"an offset such as +08:00, because this host has no zone data; for names, install tzdata or set TZDIR"

/* Seconds east of UTC at that instant. A NULL zone is UTC. */
int zone_offset_s(const struct zone *zone, int64_t at);

/*
 * Gives each offset that an abbreviation stands for, in any case, and returns how many there are:
 * 1 for CET, 3 for IST, and 0 for a word that is not known.
 */
#define ZONE_MEANINGS_MAX 3
size_t zone_abbreviation(const char *word, size_t length, int offsets_s[ZONE_MEANINGS_MAX]);
