/* The output of `reconcile --json`. docs/reports.md lists its members. */
#pragma once

#include <stdio.h>

#include "reconcile/reconcile.h"

void reconcile_print_json(FILE *out, const struct reconciliation *reconciliation);
