/* The output of `report`: a table of segments and lags, or a line for each group. */
#pragma once

#include <stdio.h>

#include "report/groups.h"
#include "report/scope.h"

/* Set `out` and `full`, and leave the rest zero. */
struct report_view {
	FILE *out;
	bool full; /* the whole table for each group */
	bool started;
	char offset[8]; /* of the hours under the latest heading */
};

/* Its context is a struct report_view. */
groups_sink report_print;

void report_finish(const struct report_view *view, const struct report_scope *scope);
