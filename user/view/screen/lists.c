#include "view/screen/lists.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/timestamp.h"
#include "record/attempt.h"
#include "record/judge.h"
#include "record/names.h"
#include "record/served.h"
#include "top/board.h"
#include "view/screen/grid.h"
#include "view/terminal/open.h"
#include "view/terminal/waterfall.h"

#define PEAK_ROWS_MAX 3
#define PEAK_KEPT_US (15 * SECOND_US)

/* The two lists end in the same columns. */
enum list_column {
	LIST_WHEN,
	LIST_STATUS,
	LIST_TOTAL,
	LIST_STAGE,
	LIST_PROVIDER,
	LIST_PATH,
	LIST_EVENT,
	LIST_CONTAINER,
	LIST_REMARK,
	LIST_COLUMN_COUNT
};

static const struct grid_column list_columns[LIST_COUNT][LIST_COLUMN_COUNT] = {
	[LIST_OPEN] = {{"OPEN NOW", GRID_FIGURE, 0, 8, 0},
		       {"", GRID_TEXT, 7, 0, 0},
		       {"", GRID_TEXT, 8, 0, 0},
		       {"STAGE", GRID_TEXT, 1, 12, 12},
		       {"PROVIDER", GRID_TEXT, 4, 8, 24},
		       {"PATH", GRID_PATH, 3, 17, 48},
		       {"EVENT", GRID_PATH, 5, 0, 32},
		       {"CONTAINER", GRID_PATH, 6, 0, 32},
		       {"WAIT", GRID_CLAUSE, 2, 44, 120}},
	[LIST_RECENT] = {{"RECENT", GRID_TEXT, 0, 8, 8},
			 {"CODE", GRID_FIGURE, 1, 4, 0},
			 {"TOTAL", GRID_FIGURE, 2, 6, 0},
			 {"WIDEST", GRID_TEXT, 3, 12, 12},
			 {"PROVIDER", GRID_TEXT, 8, 0, 24},
			 {"PATH", GRID_PATH, 4, 17, 48},
			 {"EVENT", GRID_PATH, 6, 14, 40},
			 {"CONTAINER", GRID_PATH, 7, 0, 32},
			 {"NOTE", GRID_TEXT, 5, 32, 120}},
};

static size_t count_all(const struct lists *lists)
{
	return lists->counts[LIST_OPEN] + lists->counts[LIST_RECENT];
}

static void select_item(struct lists *lists, const struct list_item *item)
{
	lists->selected = item;
	if (item->record == &lists->kept.record)
		return;
	lists->is_kept_open = item->open;
	if (item->open)
		lists->kept = *item->open;
	else
		lists->kept.record = *item->record;
}

static const struct list_item *find_item(const struct lists *lists, const char *id)
{
	/* From the end, since a record is newer than any look that found its callback open. */
	for (size_t i = count_all(lists); i--;)
		if (!strcmp(lists->items[i].record->callback.id, id))
			return &lists->items[i];
	return NULL;
}

static void add_item(struct lists *lists, const struct record *record,
		     const struct open_callback *open, bool is_gone)
{
	const struct frame *frame = lists->frame;
	const struct callback *callback = &record->callback;

	lists->items[count_all(lists)] =
		(struct list_item){record, open, is_gone,
				   board_is_notable(callback, frame->slow_us) &&
					   attempt_ended_at(callback) > frame->at - MINUTE_US};
	lists->counts[open ? LIST_OPEN : LIST_RECENT]++;
}

static int compare_items(const void *left, const void *right)
{
	const struct list_item *a = left, *b = right;
	const struct callback *x = &a->record->callback, *y = &b->record->callback;
	int64_t x_at = attempt_ended_at(x), y_at = attempt_ended_at(y);

	if (a->open && b->open)
		return time_compare(&x->arrived_at, &y->arrived_at) ?: strcmp(x->id, y->id);
	if (a->open || b->open)
		return a->open ? -1 : 1;
	return b->is_first - a->is_first ?: time_compare(&y_at, &x_at) ?: strcmp(x->id, y->id);
}

void lists_take_frame(struct lists *lists, const struct frame *frame)
{
	const char *id = lists->kept.record.callback.id;

	lists->frame = frame;
	lists->counts[LIST_OPEN] = lists->counts[LIST_RECENT] = 0;
	for (size_t i = 0; i < MIN(frame->open_listed, OPEN_LISTED_MAX); i++)
		add_item(lists, &frame->open[i].record, &frame->open[i], false);
	for (size_t i = 0; i < MIN(frame->recent_count, FRAME_RECENT_MAX); i++)
		add_item(lists, &frame->recent[i], NULL, false);
	if (lists->selected && !find_item(lists, id))
		add_item(lists, &lists->kept.record, lists->is_kept_open ? &lists->kept : NULL,
			 lists->is_kept_open);
	qsort(lists->items, count_all(lists), sizeof(*lists->items), compare_items);
	if (lists->selected)
		select_item(lists, find_item(lists, id));
	if (lists->counts[LIST_OPEN] >= lists->open_peak ||
	    llabs(frame->at - lists->open_peak_at) > PEAK_KEPT_US) {
		lists->open_peak = lists->counts[LIST_OPEN];
		lists->open_peak_at = frame->at;
	}
}

void lists_move(struct lists *lists, int rows)
{
	long index = lists->selected ? lists->selected - lists->items + rows : 0;
	long last = (long)count_all(lists) - 1;

	if (last < 0)
		return;
	select_item(lists, &lists->items[MAX(MIN(index, last), 0)]);
	/* A row that was there only because it was selected shows the copy, which has changed. */
	lists_take_frame(lists, lists->frame);
}

void lists_deselect(struct lists *lists)
{
	lists->selected = NULL;
	lists_take_frame(lists, lists->frame);
}

static bool is_too_wide(const struct open_callback *open, int width)
{
	char wait[OPEN_WAIT_SIZE];

	return text_width(open_describe_wait(open, OPEN_WAIT_SIZE, wait)) > width;
}

/* A peer loses its process's name and then its service's, so that its address is not cut off. */
static void fill_wait(struct grid_cell *cell, const struct list_item *item)
{
	struct open_callback open = *item->open;
	char wait[OPEN_WAIT_SIZE];

	if (is_too_wide(&open, cell->aim) && open.record.callback.downstream_service)
		*open.record.callback.downstream_process = '\0';
	if (is_too_wide(&open, cell->aim)) {
		*open.record.callback.downstream_process = '\0';
		open.record.callback.downstream_service = SERVICE_NULL;
	}
	if (item->is_gone)
		grid_print(cell, "no longer listed");
	else if (*open_describe_wait(&open, cell->width, wait))
		grid_print(cell, "%s", wait);
	else
		grid_print(cell, "%s", open_stage_words(open.stage));
}

static void fill_note(struct grid_cell *cell, const struct callback *callback)
{
	if (judge_is_failure(callback) || callback->outcome != OUTCOME_ANSWERED) {
		grid_print(cell, "%s", ATTEMPT_RESULT(callback));
		cell->style = STYLE_WARNING;
	} else if (judge_is_opaque(callback)) {
		grid_print(cell, "timed, not read");
	} else if (callback->attempt > 1) {
		grid_print(cell, "attempt %" PRId64, callback->attempt);
	}
}

static void fill_stage(struct grid_cell *cell, const struct list_item *item)
{
	struct span widest = waterfall_widest(&item->record->callback);

	if (item->open)
		grid_print(cell, "%s", segment_names[item->open->stage]);
	else if (widest.duration_us != NUMBER_NULL)
		grid_print(cell, "%s", segment_names[widest.segment]);
}

static void fill_total(struct grid_cell *cell, const struct callback *callback)
{
	grid_print(cell, "%s", TEXT_DURATION(callback->total_us));
	cell->style = callback->total_us >= OPEN_OVERDUE_US ? STYLE_BAD : STYLE_PLAIN;
}

static void fill_status(struct grid_cell *cell, const struct callback *callback)
{
	if (callback->status == NUMBER_NULL)
		grid_print(cell, "-");
	else
		grid_print(cell, "%" PRId64, callback->status);
	cell->style = judge_is_failure(callback) ? STYLE_BAD : STYLE_PLAIN;
}

struct view {
	const struct list_item *items;
	const struct zone *zone;
};

static void fill(const void *context, size_t row, size_t column, struct grid_cell *cell)
{
	const struct view *view = context;
	const struct list_item *item = &view->items[row];
	const struct callback *callback = &item->record->callback;
	char label[CONTAINER_LABEL_SIZE];

	switch ((enum list_column)column) {
	case LIST_WHEN:
		if (item->open)
			fill_total(cell, callback);
		else if (callback->arrived_at != NUMBER_NULL)
			grid_print(cell, "%.8s", TIMESTAMP(callback->arrived_at, view->zone) + 11);
		break;
	case LIST_STATUS:
		if (!item->open)
			fill_status(cell, callback);
		break;
	case LIST_TOTAL:
		if (!item->open)
			fill_total(cell, callback);
		break;
	case LIST_STAGE:
		fill_stage(cell, item);
		break;
	case LIST_PROVIDER:
		grid_print(cell, "%s", callback->provider);
		break;
	case LIST_PATH:
		grid_print(cell, "%s", callback->path);
		break;
	case LIST_EVENT:
		grid_print(cell, "%s", callback->event_id);
		break;
	case LIST_CONTAINER:
		grid_print(cell, "%s", container_label(served_by(callback), label));
		break;
	default:
		if (item->open)
			fill_wait(cell, item);
		else
			fill_note(cell, callback);
	}
}

int lists_height(const struct lists *lists, enum list list)
{
	return (int)(list == LIST_OPEN
			     ? MAX(lists->counts[list], MIN(lists->open_peak, PEAK_ROWS_MAX))
			     : lists->counts[list]) +
	       1;
}

/* A list without the selection shows its head. */
static size_t scroll(struct lists *lists, enum list list, const struct list_item *items,
		     size_t shown)
{
	size_t count = lists->counts[list], *first = &lists->scrolls[list];

	if (!lists->selected || lists->selected < items || lists->selected >= items + count)
		return *first = 0;

	size_t index = lists->selected - items;

	*first = MIN(MIN(*first, index), count - shown);
	if (shown && index >= *first + shown)
		*first = index + 1 - shown;
	return *first;
}

void lists_draw(struct lists *lists, enum list list, const struct canvas *canvas,
		struct flow_area area, const struct zone *zone)
{
	const struct frame *frame = lists->frame;
	const struct list_item *items = lists->items + (list == LIST_OPEN ? 0 : lists->counts[0]);
	size_t count = lists->counts[list], shown = MIN(count, (size_t)area.rows - 1);
	size_t first = scroll(lists, list, items, shown);
	struct view view = {items + first, zone};
	struct grid grid = {canvas, list_columns[list], LIST_COLUMN_COUNT, shown,
			    fill,   .context = &view};
	int64_t all = list == LIST_OPEN ? MAX(frame->open_count, (int64_t)count) : 0;
	char note[64] = "";

	if (!count && list == LIST_RECENT && frame->slow_us)
		snprintf(note, sizeof(note), "none failed or took %s",
			 TEXT_DURATION(frame->slow_us));
	else if (!count)
		snprintf(note, sizeof(note), "none");
	else if (shown && (int64_t)shown < all)
		snprintf(note, sizeof(note), "%zu-%zu of %" PRId64, first + 1, first + shown, all);
	grid_lay_out(&grid);
	grid_draw_heading(&grid, area.top, note);
	for (size_t i = 0; i < shown; i++)
		grid_draw_row(&grid, area.top + 1 + (int)i, i, &view.items[i] == lists->selected);
}
