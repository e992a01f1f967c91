/* The time in each period that no trace covers, so that callbacks may be missing from it. */
#pragma once

#include "report/periods.h"
#include "store/query.h"

/* What the files cover, as store_coverage gives it, and the time that is reported on. */
struct gaps_source {
	const struct store_period *covered;
	size_t count;
	int64_t from_at, to_at;
};

/*
 * A duration for each period, to be freed: the time that `host` does not cover or, for NULL, that
 * no host does. It is NULL where the records state no coverage at all.
 */
int64_t *gaps_measure(const struct gaps_source *source, const char *host,
		      const struct periods *periods);
