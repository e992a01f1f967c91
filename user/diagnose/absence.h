/* The verdicts that name no fault: healthy, no_traffic and cannot_see. */
#pragma once

#include "diagnose/conclusion.h"

/* Call it after every other finding has been ranked. */
void absence_find(struct conclusion *conclusion);
