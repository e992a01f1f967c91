/* The servers that a callback passed through. */
#pragma once

#include "timeline/emit/draft.h"

/* Fills `hops` and `answered_by`. */
void hops_fill(const struct draft *draft);
