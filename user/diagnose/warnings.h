/* What a reader should know beside the findings: what was missed, and what fell short of one. */
#pragma once

#include "diagnose/conclusion.h"

void warnings_add(const struct conclusion *conclusion);
