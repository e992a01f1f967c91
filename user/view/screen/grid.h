/* A table on a canvas. Where the canvas is too narrow, columns are cut or left out, by rank. */
#pragma once

#include <stdint.h>

#include "view/screen/canvas.h"

#define GRID_COLUMNS_MAX 10
#define GRID_CELL_SIZE 768

enum grid_kind {
	GRID_TEXT,
	GRID_PATH,   /* it is cut at its start, since paths differ most at their ends */
	GRID_FIGURE, /* it is set to the right, and is never cut */
	GRID_CLAUSE, /* its writer has shorter wordings, and cuts it only as a last resort */
	GRID_PICTURE /* the caller draws it */
};

struct grid_column {
	const char *title;
	enum grid_kind kind;
	int rank; /* 0 gets its room first, and each rank is used once */
	/* The width that it gets before any column grows; a figure's least. With 0, it comes last.
	 */
	int first;
	int most; /* that it grows to, with room left over */
};

struct grid_cell {
	char text[GRID_CELL_SIZE];
	enum style style;
	int aim, width; /* for a clause: the width to word it for, and that to cut it to */
};

struct grid {
	const struct canvas *canvas;
	const struct grid_column *columns;
	size_t column_count, row_count;
	/* The cell starts empty and plain. A column whose cells all stay empty is left out. */
	void (*fill)(const void *context, size_t row, size_t column, struct grid_cell *cell);
	const void *context;
	/* Set by grid_lay_out. A column that is left out has no width. */
	int starts[GRID_COLUMNS_MAX], widths[GRID_COLUMNS_MAX];
};

void grid_lay_out(struct grid *grid);

/* `note` goes at the right end, over any titles that are in its way. */
void grid_draw_heading(const struct grid *grid, int canvas_row, const char *note);
void grid_draw_row(const struct grid *grid, int canvas_row, size_t row, bool is_selected);

__attribute__((format(printf, 2, 3))) void grid_print(struct grid_cell *cell, const char *format,
						      ...);
void grid_print_count(struct grid_cell *cell, int64_t count, enum style if_any);
