#include "view/screen/grid.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/utf8.h"

/* The first column of the canvas is for the selection's mark. */
#define MARGIN 1
/* Text that is cut shorter than this says too little. */
#define CUT_WIDTH_MIN 9

void grid_print(struct grid_cell *cell, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.*): clang-tidy 14 loses track of a va_list. */
	vsnprintf(cell->text, sizeof(cell->text), format, arguments);
	va_end(arguments);
}

void grid_print_count(struct grid_cell *cell, int64_t count, enum style if_any)
{
	grid_print(cell, "%" PRId64, count);
	cell->style = count ? if_any : STYLE_PLAIN;
}

static int measure(const struct grid *grid, size_t index, int aim)
{
	const struct grid_column *column = &grid->columns[index];
	int width = 0;

	for (size_t row = 0; row < grid->row_count; row++) {
		struct grid_cell cell = {.aim = aim, .width = CANVAS_COLUMNS_MAX};

		grid->fill(grid->context, row, index, &cell);
		width = MAX(width, canvas_width(grid->canvas, cell.text));
	}
	return width || !column->rank ? MAX(width, (int)strlen(column->title)) : 0;
}

static int find_goal(const struct grid *grid, size_t index, bool is_growing)
{
	const struct grid_column *column = &grid->columns[index];
	int aim = is_growing ? column->most : column->first;

	if (!is_growing && !column->first)
		return 0;
	if (column->kind == GRID_PICTURE)
		return aim;

	int width = measure(grid, index, aim);

	if (column->kind == GRID_FIGURE)
		return width ? MAX(width, column->first) : 0;
	return MIN(width, column->kind == GRID_CLAUSE ? column->most : aim);
}

/* Returns the room that is left. Each column takes one more than its width, for the gap. */
static int share_out(struct grid *grid, int room, bool is_growing)
{
	for (size_t rank = 0; rank < grid->column_count; rank++) {
		size_t i = 0;

		while (grid->columns[i].rank != (int)rank)
			i++;

		const struct grid_column *column = &grid->columns[i];
		bool is_whole = column->kind == GRID_FIGURE || !column->first;
		int held = grid->widths[i] ? grid->widths[i] + 1 : 0;
		int goal = find_goal(grid, i, is_growing), width = MIN(goal, room + held - 1);

		if (!goal || width < (is_whole ? goal : MIN(goal, CUT_WIDTH_MIN)))
			continue;
		room -= width + 1 - held;
		grid->widths[i] = width;
	}
	return room;
}

void grid_lay_out(struct grid *grid)
{
	int room = grid->canvas->columns - MARGIN + 1;

	memset(grid->widths, 0, sizeof(grid->widths));
	room = share_out(grid, share_out(grid, room, false), true);

	int gap = room >= (int)grid->column_count ? 2 : 1;

	for (int i = 0, start = MARGIN; i < (int)grid->column_count; i++) {
		grid->starts[i] = start;
		start += grid->widths[i] ? grid->widths[i] + gap : 0;
	}
}

static void put_cell(const struct grid *grid, int canvas_row, size_t index, enum style style,
		     const char *text)
{
	const struct canvas *canvas = grid->canvas;
	enum grid_kind kind = grid->columns[index].kind;
	int start = grid->starts[index], width = grid->widths[index];
	char escaped[CANVAS_TEXT_SIZE];
	const char *rest = canvas_escape(canvas, text, escaped);
	int excess = text_width(rest) - width;

	if (kind == GRID_FIGURE && excess < 0)
		start -= excess;
	if (kind == GRID_PATH && excess > 0) {
		start = canvas_put(canvas, canvas_row, start, width, style, "...");
		width -= start - grid->starts[index];
		for (excess += 3; *rest && excess > 0;) {
			char character[5] = "";
			size_t size = utf8_decode(rest, strnlen(rest, 4), &(uint32_t){0});

			excess -= text_width(memcpy(character, rest, size));
			rest += size;
		}
	}
	canvas_put(canvas, canvas_row, start, width, style, rest);
}

void grid_draw_heading(const struct grid *grid, int canvas_row, const char *note)
{
	const struct canvas *canvas = grid->canvas;
	int note_start = canvas->columns - (int)strlen(note);

	canvas_repeat(canvas, canvas_row, 0, canvas->columns, STYLE_HEADING, " ");
	for (size_t i = 0; i < grid->column_count; i++) {
		const struct grid_column *column = &grid->columns[i];
		int length = (int)strlen(column->title);
		int end =
			grid->starts[i] + (column->kind == GRID_FIGURE ? grid->widths[i] : length);

		if (!column->rank)
			note_start = MAX(note_start, end + 1);
		if (grid->widths[i] && (!*note || !column->rank || end < note_start))
			put_cell(grid, canvas_row, i, STYLE_HEADING, column->title);
	}
	canvas_print(canvas, canvas_row, note_start, STYLE_HEADING, "%s", note);
}

void grid_draw_row(const struct grid *grid, int canvas_row, size_t row, bool is_selected)
{
	const struct canvas *canvas = grid->canvas;

	if (is_selected)
		canvas_repeat(canvas, canvas_row,
			      canvas_print(canvas, canvas_row, 0, STYLE_SELECTED, ">"),
			      canvas->columns, STYLE_SELECTED, " ");
	for (size_t i = 0; i < grid->column_count; i++) {
		struct grid_cell cell = {.aim = grid->widths[i], .width = grid->widths[i]};

		if (!cell.width)
			continue;
		grid->fill(grid->context, row, i, &cell);
		put_cell(grid, canvas_row, i, is_selected ? STYLE_SELECTED : cell.style, cell.text);
	}
}
