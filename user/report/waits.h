/* What the app waited for, over many callbacks: a row for each service, child, path and stall. */
#pragma once

#include "base/percentile.h"
#include "record/holdups.h"

/* Past this many rows, further names are summed up in one row for each kind. */
#define WAIT_ROWS_MAX 24
#define WAIT_ROW_OTHER "(other)"

struct wait_row {
	enum holdup holdup;
	enum evidence evidence; /* null unless it is a call */
	struct percentiles times;
	struct wait_row *next;
	char name[]; /* empty where it is unknown; may be a sender's text */
};

/* All zeroes is empty. */
struct wait_rows {
	struct wait_row *first;
	size_t count;
};

void wait_rows_add(struct wait_rows *rows, const struct callback *callback);
/* Puts the row with the most time first. */
void wait_rows_sort(struct wait_rows *rows);
void wait_rows_free(struct wait_rows *rows);
