/* Finds a table's header, its separator and the wanted columns. */
#pragma once

#include "sheet/scan.h"

#define SHEET_COLUMNS_MAX 16
#define SHEET_ABSENT SIZE_MAX

struct sheet_column {
	const char *titles; /* "Gross|Amount", the best first; NULL if it is not wanted */
	const char *header; /* a title that is better than those, or NULL */
	/* A bit, or 0 if it is optional. Of columns that share a bit, any one is enough. */
	unsigned need;
};

struct sheet_header {
	struct sheet_cursor body; /* what follows it */
	int64_t line;
	size_t count, width; /* as its row's; 0 if the table is empty */
	unsigned unmet;	     /* the needs that it lacks */
	unsigned tied;	     /* a bit for each column that two cells could be */
	unsigned by_header;  /* a bit for each column that was found by its `header` */
	size_t indexes[SHEET_COLUMNS_MAX]; /* or SHEET_ABSENT */
	char titles[SHEET_COLUMNS_MAX][SHEET_CELL_SIZE];
	char listing[200]; /* its first cells, for a message */
};

/* Gives the first row that meets every need, or else the likeliest. `row` is working space. */
void sheet_find_header(const struct sheet_table *table,
		       const struct sheet_column columns[SHEET_COLUMNS_MAX], struct sheet_row *row,
		       struct sheet_header *header);

/* Whether `next` is likelier than `best` to be the header, when both had the same columns wanted.
 */
bool sheet_is_better_header(const struct sheet_header *next, const struct sheet_header *best);

/* Gives what may be a zone's name in a title such as "Sent at (UTC+8)". False if it has none. */
bool sheet_title_zone(const char *cell, char name[SHEET_CELL_SIZE]);
