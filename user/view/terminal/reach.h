/* What `hooklag probe` prints. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "reach/request.h"

/* One try and its problem, if any. The `first` also gets the headings. */
void reach_print_row(FILE *out, const struct reach_result *result, bool first);
