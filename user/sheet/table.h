/* The tables of one file: a CSV, each sheet of a workbook, each list of a JSON text. */
#pragma once

#include "base/complaint.h"
#include "sheet/row.h"

#define SHEET_BYTES_MAX (1UL << 30) /* of a file, and of all that is unpacked from it */
#define SHEET_TABLES_MAX 256
#define SHEET_DEPTH_MAX 64 /* of JSON and XML */

struct sheet_grid_cell {
	uint32_t text; /* from sheet_keep_text */
	uint32_t column;
};

struct sheet_grid_row {
	uint32_t line, first_cell, cell_count;
};

struct sheet_table {
	char *name;	  /* for messages: "bill.xlsx (sheet March)" */
	const char *unit; /* what a row's number counts: "line", "row" or "item" */
	/* A spreadsheet's serial number for 1970-01-01; 0 unless this is a workbook's sheet. */
	int epoch_serial;
	/* Delimited text is split at each scan, because its separator is not known beforehand. */
	char *text;
	size_t length;
	int64_t bad_line; /* at which sheet_decode_gb18030 had to stop, or 0 */
	/* Any other table is a grid, which holds only the cells that are not empty. */
	struct sheet_grid_row *rows;
	struct sheet_grid_cell *cells;
	size_t row_count, cell_count;
	const struct sheet_file *file;
};

struct sheet_bytes {
	char *start; /* a NUL follows the last */
	size_t length, capacity;
};

struct sheet_file {
	const char *path;
	complaint *complain;
	struct sheet_table tables[SHEET_TABLES_MAX];
	size_t table_count;
	struct sheet_bytes texts; /* of every grid's cells */
	bool has_more;		  /* its last page says that another follows */
};

void sheet_bytes_add(struct sheet_bytes *bytes, const void *more, size_t length);

/* `kind` and `name` are "sheet" and "March", or NULL for the file itself. NULL after a complaint.
 */
struct sheet_table *sheet_add_table(struct sheet_file *file, const char *kind, const char *name,
				    const char *unit);
void sheet_clear_table(struct sheet_table *table);

/* Keeps a cell's value for sheet_add_cell, which may use it many times. An empty one is 0. */
uint32_t sheet_keep_text(struct sheet_file *file, const char *text, size_t length);
/* Adds to the last row, or starts a row if `line` is not that row's. */
void sheet_add_cell(struct sheet_table *table, uint32_t line, size_t column, uint32_t text);

/* "bill.csv line 3". A `line` of 0 gives the table alone. The result lasts as TEXT_SAFE's does. */
#define SHEET_PLACE(table, line) sheet_place((char[1024]){0}, 1024, (table), (line))
char *sheet_place(char *out, size_t size, const struct sheet_table *table, int64_t line);
