/* How many events the tracer lost, which says whether a report may be missing callbacks. */
#pragma once

#include "store/reader.h"

/* Of `range`, only since_at and until_at count. False after the store has complained. */
bool report_count_lost(struct store *store, const struct store_query *range, double *lost);
