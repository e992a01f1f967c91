/* Results that are more likely a mistake in the input than an outage. */
#pragma once

#include "base/complaint.h"
#include "reconcile/reconcile.h"

/* Gives a warning for each that a settled reconciliation shows. */
void reconcile_warn(const struct reconciliation *reconciliation, complaint *complain);
