#include "view/screen/figures.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "record/names.h"
#include "view/screen/grid.h"
#include "view/terminal/columns.h"

enum path_column {
	PATH_PROVIDER,
	PATH_PATH,
	PATH_RATE,
	PATH_ENDED,
	PATH_FAILED,
	PATH_OPEN,
	PATH_MEAN,
	PATH_MAX_TIME,
	PATH_BAR,
	PATH_WIDEST,
};

static const struct grid_column path_columns[] = {
	[PATH_PROVIDER] = {"PROVIDER", GRID_TEXT, 5, 10, 24},
	[PATH_PATH] = {"PATH", GRID_PATH, 0, 17, 48},
	[PATH_RATE] = {"RATE", GRID_FIGURE, 2, 6, 0},
	[PATH_ENDED] = {"ENDED", GRID_FIGURE, 9, 0, 0},
	[PATH_FAILED] = {"FAILED", GRID_FIGURE, 3, 6, 0},
	[PATH_OPEN] = {"OPEN", GRID_FIGURE, 4, 4, 0},
	[PATH_MEAN] = {"MEAN", GRID_FIGURE, 7, 6, 0},
	[PATH_MAX_TIME] = {"MAX", GRID_FIGURE, 6, 6, 0},
	[PATH_BAR] = {"WHERE TIME GOES", GRID_PICTURE, 1, 17, 30},
	[PATH_WIDEST] = {"WIDEST", GRID_TEXT, 8, 0, 17},
};

enum peer_column {
	PEER_NAME,
	PEER_WAITING,
	PEER_ENDED,
	PEER_MEAN,
	PEER_MAX_TIME,
	PEER_BEHIND,
};

static const struct grid_column peer_columns[] = {
	[PEER_NAME] = {"SLOWEST PEERS", GRID_TEXT, 0, 50, 120},
	[PEER_WAITING] = {"WAITING", GRID_FIGURE, 2, 7, 0},
	[PEER_ENDED] = {"ENDED", GRID_FIGURE, 5, 5, 0},
	[PEER_MEAN] = {"MEAN", GRID_FIGURE, 4, 6, 0},
	[PEER_MAX_TIME] = {"MAX", GRID_FIGURE, 1, 6, 0},
	[PEER_BEHIND] = {"BEHIND", GRID_FIGURE, 3, 6, 0},
};

/* The parts differ in shape as well as in colour, for terminals and eyes that have no colour. */
static const struct {
	const char *letter, *shade;
	enum style style;
} parts[] = {
	[COLUMN_SENDER] = {".", "\u2591", STYLE_CYAN},
	[COLUMN_PROXY] = {"=", "\u2592", STYLE_BLUE},
	[COLUMN_QUEUE] = {"o", "\u2593", STYLE_WARNING},
	[COLUMN_APP] = {"#", "\u2588", STYLE_MAGENTA},
};
ARRAY_COVERS(parts, COLUMN_COUNT);

static struct ledger_sums both_sums(const struct ledger_row *row)
{
	struct ledger_sums sums = row->ended;

	ledger_sums_add(&sums, &row->open);
	return sums;
}

static void fill_mean(struct grid_cell *cell, const struct ledger_row *row)
{
	grid_print(cell, "%s",
		   TEXT_DURATION(row->ended.count ? row->ended.total_us / row->ended.count
						  : NUMBER_NULL));
}

static void fill_max(struct grid_cell *cell, const struct ledger_row *row)
{
	struct ledger_sums sums = both_sums(row);

	grid_print(cell, "%s", TEXT_DURATION(sums.count ? sums.max_us : NUMBER_NULL));
	cell->style = sums.max_us >= OPEN_OVERDUE_US ? STYLE_BAD : STYLE_PLAIN;
}

static enum style open_style(const struct ledger_row *row)
{
	return row->open.max_us >= OPEN_OVERDUE_US ? STYLE_BAD : STYLE_PLAIN;
}

static void fill_widest(struct grid_cell *cell, const struct ledger_row *row)
{
	struct ledger_sums sums = both_sums(row);
	int widest = 0;

	for (int i = 1; i < SEGMENT_COUNT; i++)
		if (sums.segment_us[i] > sums.segment_us[widest])
			widest = i;
	if (sums.total_us)
		grid_print(cell, "%s %.0f%%", segment_names[widest],
			   100.0 * (double)sums.segment_us[widest] / (double)sums.total_us);
}

static void fill_path(const void *context, size_t index, size_t column, struct grid_cell *cell)
{
	const struct frame *frame = context;
	const struct ledger_row *row = &frame->paths.rows[index];
	double rate = (double)row->ended.count * SECOND_US / (double)frame->window_us;

	switch ((enum path_column)column) {
	case PATH_PROVIDER:
		grid_print(cell, "%s", row->provider);
		break;
	case PATH_PATH:
		grid_print(cell, "%s",
			   row->is_rest ? "(other paths)"
			   : *row->name ? row->name
					: "(path not read)");
		break;
	case PATH_RATE:
		grid_print(cell, "%.*f/s",
			   rate >= 10 || !row->ended.count ? 0
			   : rate >= 1			   ? 1
							   : 2,
			   rate);
		break;
	case PATH_ENDED:
		grid_print_count(cell, row->ended.count, STYLE_PLAIN);
		break;
	case PATH_FAILED:
		grid_print_count(cell, row->ended.failed, STYLE_BAD);
		if (row->ended.unread)
			grid_print(cell, row->ended.failed ? "%" PRId64 "+" : "?",
				   row->ended.failed);
		break;
	case PATH_OPEN:
		grid_print_count(cell, row->open.count, open_style(row));
		break;
	case PATH_MEAN:
		fill_mean(cell, row);
		break;
	case PATH_MAX_TIME:
		fill_max(cell, row);
		break;
	case PATH_WIDEST:
		fill_widest(cell, row);
		break;
	case PATH_BAR:
		break;
	}
}

static int draw_part(const struct canvas *canvas, int row, int start, int width, enum column part)
{
	return canvas_repeat(canvas, row, start, width, parts[part].style,
			     canvas->is_unicode && canvas->has_colour ? parts[part].shade
								      : parts[part].letter);
}

static void draw_bar(const struct grid *grid, int canvas_row, const struct ledger_row *row)
{
	struct ledger_sums sums = both_sums(row);
	int start = grid->starts[PATH_BAR], width = grid->widths[PATH_BAR], end = start;
	int64_t so_far_us = 0;
	char silence[48];

	snprintf(silence, sizeof(silence), "none for %s", TEXT_DURATION(row->idle_us));
	if (!sums.count)
		canvas_put(grid->canvas, canvas_row, start, width, STYLE_PLAIN, silence);
	for (enum column part = COLUMN_NULL + 1; sums.total_us && part < COLUMN_COUNT; part++) {
		so_far_us += MAX(columns_add(sums.segment_us, part), 0);

		int64_t reach = (2 * so_far_us * width + sums.total_us) / (2 * sums.total_us);

		end = draw_part(grid->canvas, canvas_row, end, start + (int)MIN(reach, width) - end,
				part);
	}
}

static void draw_legend(const struct canvas *canvas, int row, const struct frame *frame,
			size_t hidden)
{
	int column = 1;

	for (enum column part = COLUMN_NULL + 1; part < COLUMN_COUNT; part++)
		column = canvas_print(canvas, row, draw_part(canvas, row, column, 1, part),
				      STYLE_PLAIN, " %s  ", column_names[part]);
	if (frame->window_us >= (LEDGER_SLOTS - 1) * LEDGER_SLOT_US)
		column = canvas_print(canvas, row, column, STYLE_PLAIN, " Last minute.");
	else
		column = canvas_print(canvas, row, column, STYLE_PLAIN, " Last %" PRId64 "s.",
				      (frame->window_us + SECOND_US / 2) / SECOND_US);
	if (hidden)
		canvas_print(canvas, row, column, STYLE_PLAIN, " %s.",
			     TEXT_COUNT(hidden, "more path"));
}

int figures_paths_height(const struct frame *frame)
{
	return (int)frame->paths.count + 2;
}

void figures_draw_paths(const struct canvas *canvas, struct flow_area area,
			const struct frame *frame)
{
	size_t count = frame->paths.count;
	struct grid grid = {canvas, path_columns, ARRAY_SIZE(path_columns),
			    count,  fill_path,	  .context = frame};
	bool has_legend = area.rows > 2;
	size_t first = MIN((size_t)area.scroll, count);
	size_t shown = MIN(count - first, (size_t)MAX(area.rows - 1 - has_legend, 0));

	if (!count) {
		canvas_print(canvas, area.top, 1, STYLE_PLAIN, "No callback has been seen yet.");
		return;
	}
	/* Paths that are out of sight must not take room from those that are shown. */
	grid.row_count = first + shown;
	grid_lay_out(&grid);
	grid_draw_heading(&grid, area.top, "");
	for (size_t i = 0; i < shown; i++) {
		grid_draw_row(&grid, area.top + 1 + (int)i, first + i, false);
		draw_bar(&grid, area.top + 1 + (int)i, &frame->paths.rows[first + i]);
	}
	if (has_legend)
		draw_legend(canvas, area.top + 1 + (int)shown, frame, count - first - shown);
}

static void fill_peer(const void *context, size_t index, size_t column, struct grid_cell *cell)
{
	const struct frame *frame = context;
	const struct ledger_row *row = &frame->peers.rows[index];

	switch ((enum peer_column)column) {
	case PEER_NAME:
		/* It comes first, so that it is never cut off. */
		grid_print(cell, "%s%s", row->is_inferred ? "(inferred) " : "",
			   row->is_rest ? "(other peers)" : row->name);
		break;
	case PEER_WAITING:
		grid_print(cell, "%" PRId64 "%s", row->open.count,
			   row->open.count && frame->open_count > (int64_t)frame->open_listed ? "+"
											      : "");
		cell->style = open_style(row);
		break;
	case PEER_BEHIND:
		if (row->open.behind)
			grid_print_count(cell, row->open.behind, STYLE_PLAIN);
		break;
	case PEER_ENDED:
		grid_print_count(cell, row->ended.count, STYLE_PLAIN);
		break;
	case PEER_MEAN:
		fill_mean(cell, row);
		break;
	case PEER_MAX_TIME:
		fill_max(cell, row);
		break;
	}
}

int figures_peers_height(const struct frame *frame)
{
	return (int)frame->peers.count + 1;
}

void figures_draw_peers(const struct canvas *canvas, struct flow_area area,
			const struct frame *frame)
{
	size_t shown = MIN(frame->peers.count, (size_t)area.rows - 1);
	struct grid grid = {canvas, peer_columns, ARRAY_SIZE(peer_columns),
			    shown,  fill_peer,	  .context = frame};
	char note[48] = "";

	if (!frame->peers.count)
		snprintf(note, sizeof(note), "no call seen");
	else if (shown < frame->peers.count)
		snprintf(note, sizeof(note), "+%zu", frame->peers.count - shown);
	grid_lay_out(&grid);
	grid_draw_heading(&grid, area.top, note);
	for (size_t i = 0; i < shown; i++)
		grid_draw_row(&grid, area.top + 1 + (int)i, i, false);
}
