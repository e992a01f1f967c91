/* Names each replica, or node of replicas, that is slower than its peers or fails more. */
#pragma once

#include "diagnose/conclusion.h"

/* Call it once the causes and the slow hosts have been ranked. */
void slow_replicas_name(struct conclusion *conclusion);
