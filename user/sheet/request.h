/* Which columns are wanted from a sheet, and how its times are to be read. */
#pragma once

#include <stdbool.h>

#include "base/complaint.h"
#include "base/timestamp.h"

#define SHEET_COLUMNS_MAX 4
/* Every request begins with these two columns: an id, and the time that each row should have. */
#define SHEET_ID 0
#define SHEET_TIME 1

struct sheet_column {
	const char *name;   /* "sent_at" */
	const char *header; /* what --column calls it, or NULL */
	bool required, is_time;
};

struct sheet_request {
	const char *path; /* "-" is stdin */
	struct sheet_column columns[SHEET_COLUMNS_MAX];
	const struct zone *zone; /* for times that name none; may be NULL */
	enum date_order order;
	bool keeps_rows_without_time;
	complaint *complain;
};
