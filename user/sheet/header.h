/* Finds a sheet's header, its separator and the wanted columns. Private to sheet/. */
#pragma once

#include "sheet/request.h"
#include "sheet/rows.h"

#define SHEET_ABSENT SIZE_MAX

struct sheet_header {
	struct sheet_text body; /* what follows it */
	size_t width;
	size_t indexes[SHEET_COLUMNS_MAX]; /* or SHEET_ABSENT */
	char titles[SHEET_COLUMNS_MAX][SHEET_CELL_SIZE];
};

/* `row` is only working space. False after a complaint. */
bool sheet_find_header(const struct sheet_request *request, const char *start, const char *end,
		       struct sheet_row *row, struct sheet_header *header);

/* The zone that a title such as "Sent at (UTC+8)" names, or NULL. The caller frees it. */
struct zone *sheet_title_zone(const char *title);
