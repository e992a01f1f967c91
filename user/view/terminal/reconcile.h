/* The output of `reconcile`. It is meant for the provider, so it names no path or process. */
#pragma once

#include <stdio.h>

#include "base/zone.h"
#include "reconcile/reconcile.h"

/* Lists events that were on time or not covered only with `all`. */
void reconcile_print(FILE *out, const struct reconciliation *reconciliation,
		     const struct zone *zone, bool all);
