#include "report/waits.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/memory.h"

static struct wait_row *find(const struct wait_rows *rows, enum holdup holdup,
			     enum evidence evidence, const char *name)
{
	struct wait_row *row = rows->first;

	while (row &&
	       (row->holdup != holdup || row->evidence != evidence || strcmp(row->name, name) != 0))
		row = row->next;
	return row;
}

static struct wait_row *row_of(struct wait_rows *rows, enum holdup holdup, enum evidence evidence,
			       const char *name)
{
	struct wait_row *row = find(rows, holdup, evidence, name);

	if (!row && rows->count >= WAIT_ROWS_MAX) {
		name = WAIT_ROW_OTHER;
		row = find(rows, holdup, evidence, name);
	}
	if (row)
		return row;

	size_t size = strlen(name) + 1;

	row = memory_checked(calloc(1, sizeof(*row) + size));
	row->holdup = holdup;
	row->evidence = evidence;
	memcpy(row->name, name, size);
	LL_APPEND(rows->first, row);
	rows->count++;
	return row;
}

void wait_rows_add(struct wait_rows *rows, const struct callback *callback)
{
	char name[HOLDUP_TEXT_SIZE];

	for (int i = 0; i < HOLDUP_COUNT; i++) {
		int64_t us = holdups_us(callback, i);

		if (us <= 0)
			continue;

		enum evidence evidence =
			i == HOLDUP_DOWNSTREAM ? holdups_evidence(callback) : EVIDENCE_NULL;

		percentiles_add(&row_of(rows, i, evidence, holdups_name(callback, i, name))->times,
				us);
	}
}

static int more_time_first(const struct wait_row *a, const struct wait_row *b)
{
	return (a->times.sum < b->times.sum) - (a->times.sum > b->times.sum);
}

void wait_rows_sort(struct wait_rows *rows)
{
	LL_SORT(rows->first, more_time_first);
}

void wait_rows_free(struct wait_rows *rows)
{
	struct wait_row *row, *next;

	LL_FOREACH_SAFE(rows->first, row, next) {
		percentiles_free(&row->times);
		free(row);
	}
	*rows = (struct wait_rows){0};
}
