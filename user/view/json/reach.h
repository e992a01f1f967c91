/* The output of `probe --json`: one object for each try. */
#pragma once

#include <stdio.h>

#include "reach/request.h"

void reach_print_json(FILE *out, const struct reach_result *result);
