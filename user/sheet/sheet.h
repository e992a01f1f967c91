/* A gateway's or a shop's CSV export, read as people save it. */
#pragma once

#include <stdbool.h>

#include "base/number.h"
#include "sheet/request.h"

/* Indexed as the columns. An empty or absent cell is "" and NUMBER_NULL. */
struct sheet_values {
	int64_t line;
	const char *texts[SHEET_COLUMNS_MAX];
	int64_t times[SHEET_COLUMNS_MAX];
};

typedef void sheet_sink(void *context, const struct sheet_values *values);

/*
 * Passes each row that has an id. Sets `resolution_us` to the finest in column SHEET_TIME: a minute
 * if no time there has seconds. False after a complaint that names the line and the remedy.
 */
bool sheet_read(const struct sheet_request *request, sheet_sink *sink, void *context,
		int64_t *resolution_us);
