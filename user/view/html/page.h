/* The report as one page that needs no script and no network. */
#pragma once

#include <stdio.h>

#include "base/zone.h"
#include "store/reader.h"

/*
 * Of `range`, only since_at and until_at count. Times are shown in `zone`, or in UTC for NULL.
 * False after the store has complained, or with errno ENOMEM.
 */
bool html_report_write(FILE *out, struct store *store, const struct store_query *range,
		       const struct zone *zone);
