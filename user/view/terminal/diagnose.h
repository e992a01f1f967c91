/* The verdict that `diagnose` prints, and that `trace` ends with. */
#pragma once

#include <stdio.h>

#include "base/text.h"
#include "diagnose/diagnosis.h"

/* Starts with the line "Verdict: CAUSE ...", fits 100 columns, and is safe for a terminal. */
void verdict_print(FILE *out, const struct verdict *verdict);

/* Green for healthy, yellow where nothing was seen, and otherwise red. */
const char *verdict_colour(const struct palette *palette, enum cause cause);
