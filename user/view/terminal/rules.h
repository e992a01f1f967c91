/* What `hooklag rules` prints: a Prometheus rule file in YAML. */
#pragma once

#include <stdio.h>

#include "metrics/rules.h"

void rules_print_yaml(FILE *out, const struct rules_baseline *baseline,
		      const struct rules_options *options);
