/* Adds a trace's records up for its summary. */
#pragma once

#include "view/terminal/summary.h"

void totals_add(struct summary_totals *totals, const struct record *record);

/* Sets the counts of the `summary` record that come from other records. */
void totals_fill(const struct summary_totals *totals, struct summary *summary);

void totals_free(struct summary_totals *totals);
