/* The output of `diagnose --json`. */
#pragma once

#include <stdio.h>

#include "diagnose/verdict.h"

void verdict_print_json(FILE *out, const struct verdict *verdict);
