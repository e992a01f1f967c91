/* A diagnosis, for a person and for a script. */
#pragma once

#include <stdio.h>

#include "diagnose/diagnosis.h"

/* Starts with the line "Verdict: CAUSE ...", fits 100 columns, and is safe for a terminal. */
void verdict_print(FILE *out, const struct verdict *verdict);

/* One JSON object, on one line. */
void verdict_print_json(FILE *out, const struct verdict *verdict);
