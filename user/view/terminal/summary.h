/* The summary that ends a trace, for a person. */
#pragma once

#include "base/percentile.h"
#include "base/text.h"
#include "record/sorter.h"

/* What the records of a trace add up to. It is all zeroes before the first. */
struct summary_totals {
	struct percentiles segment_us[SEGMENT_COUNT], total_us;
	int64_t callbacks, unanswered, ambiguous;
	int64_t lost_events, failed_connections, unseen_connections;
	struct record unseen, clock; /* the latest of each; their type is 0 until one comes */
};

void summary_print(FILE *out, const struct summary_totals *totals, const struct summary *summary,
		   enum scope scope, int64_t elapsed_us, const struct palette *palette);
