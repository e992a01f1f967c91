/* The output of `report --json`. docs/reports.md lists its members. */
#pragma once

#include <stdio.h>

#include "report/groups.h"
#include "report/scope.h"

/* Set `out`, and leave the rest zero. */
struct report_json {
	FILE *out;
	struct json *json; /* NULL until the first group, so that an early failure prints nothing */
};

/* Its context is a struct report_json. */
groups_sink report_print_json;

/* Closes the document. Leave it open after a failure, so that no reader takes it for whole. */
void report_finish_json(struct report_json *view, const struct report_scope *scope);
