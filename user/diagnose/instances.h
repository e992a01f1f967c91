/* Finds a host that is slower than the others that do its job. */
#pragma once

#include "diagnose/conclusion.h"

/* Call it once the causes have been ranked. `index` is the host's in the fleet. */
void instances_find_slow(struct conclusion *conclusion, size_t index);
