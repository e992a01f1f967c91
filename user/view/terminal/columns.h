/* The four parts into which the live table and `top` divide a callback's time. */
#pragma once

#include "record/record.h"

/* The segments do not all fit, so a column adds up those that one party is responsible for. */
enum column {
	COLUMN_NULL, /* a segment that was left out of column_of, which a test refuses */
	COLUMN_SENDER,
	COLUMN_PROXY,
	COLUMN_QUEUE,
	COLUMN_APP,
	COLUMN_COUNT,
};

extern const char *const column_names[];
extern const enum column column_of[]; /* by segment */

/* Null if all of the column's segments are. */
int64_t columns_add(const int64_t segment_us[SEGMENT_COUNT], enum column column);
