#include "report/loss.h"

/* The sum is a double, because the counts in a damaged file could overflow an integer. */
static void add_loss(void *context, const struct record *record)
{
	if (record->loss.events > 0)
		*(double *)context += (double)record->loss.events;
}

bool report_count_lost(struct store *store, const struct store_query *range, double *lost)
{
	const struct store_query query = {
		.since_at = range->since_at,
		.until_at = range->until_at,
		.types = STORE_TYPE(RECORD_LOSS),
	};

	*lost = 0;
	return store_scan(store, &query, add_loss, lost);
}
