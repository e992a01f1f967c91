/* The output of `report`, a group at a time. */
#pragma once

#include <stdio.h>

#include "report/groups.h"

enum report_form {
	REPORT_ROWS,   /* a line for each group */
	REPORT_TABLES, /* every segment and lag of each group */
	REPORT_JSON,
};

struct report {
	FILE *out;
	enum report_form form;
	size_t printed; /* groups */
};

/* May be called several times, with the groups that come next. */
void report_print(struct report *report, const struct groups *groups);
void report_finish(struct report *report);
