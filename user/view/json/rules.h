/* The output of `rules --json`. */
#pragma once

#include <stdio.h>

#include "metrics/rules.h"

void rules_print_json(FILE *out, const struct rules_baseline *baseline,
		      const struct rules_options *options);
