/* uthash's tables and lists, as the timeline uses them. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

/* Keys are the kernel's counters and pids, which no sender chooses, so they need no mixing. */
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)*(const uint64_t *)(key))
#define uthash_fatal(message) memory_exhausted()
#include <uthash.h>
#include <utlist.h>
