/* The output of `reconcile --csv`. It is meant for the provider, so it names no path or process. */
#pragma once

#include <stdio.h>

#include "base/zone.h"
#include "reconcile/reconcile.h"

/* A row for each attempt, and one for each event that had none. */
void reconcile_print_csv(FILE *out, const struct reconciliation *reconciliation,
			 const struct zone *zone);
