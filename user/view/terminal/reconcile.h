/* The output of `reconcile`, from a settled ledger. None of it names a path or a process. */
#pragma once

#include <stdio.h>

#include "base/zone.h"
#include "reconcile/reconcile.h"

/* Lists events that were on time or not covered only with `all`. */
void evidence_print(FILE *out, const struct ledger *ledger, const struct zone *zone, bool all);

void evidence_print_json(FILE *out, const struct ledger *ledger);

/* A row for each attempt, and one for each event that had none. */
void evidence_print_csv(FILE *out, const struct ledger *ledger, const struct zone *zone);
