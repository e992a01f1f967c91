/* The verdict that `diagnose` prints, and that `trace` ends with. */
#pragma once

#include <stdio.h>

#include "diagnose/diagnosis.h"

/* Starts with the line "Verdict: CAUSE ...", fits 100 columns, and is safe for a terminal. */
void verdict_print(FILE *out, const struct verdict *verdict);
