#include "view/screen/screen.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "view/screen/figures.h"
#include "view/screen/overview.h"
#include "view/screen/status.h"

/* More rows than any list or page has. */
#define FAR 1000000
#define HINTS_MAX 7

/* The key line drops hints from its end where it is narrow. */
static const struct {
	page_writer *write;
	const char *hints[HINTS_MAX][2];
} pages[] = {
	[SCREEN_OVERVIEW] = {NULL,
			     {{"q", "quit"},
			      {"?", "help"},
			      {"Up/Down", "select"},
			      {"Enter", "waterfall"},
			      {"v", "verdict"},
			      {"p", "paths"},
			      {"m", "messages"}}},
	[SCREEN_CALLBACK] = {pages_write_callback,
			     {{"q", "quit"}, {"Esc", "back"}, {"Left/Right", "other callbacks"}}},
	[SCREEN_VERDICT] = {pages_write_verdict, {{"q", "quit"}, {"Esc", "back"}}},
	[SCREEN_PATHS] = {NULL, {{"q", "quit"}, {"Esc", "back"}}},
	[SCREEN_MESSAGES] = {pages_write_messages, {{"q", "quit"}, {"Esc", "back"}}},
	[SCREEN_HELP] = {pages_write_help, {{"q", "quit"}, {"Esc", "back"}}},
};
ARRAY_COVERS(pages, SCREEN_PAGE_COUNT);

void screen_take_frame(struct screen *screen, const struct frame *frame)
{
	lists_take_frame(&screen->lists, frame);
}

const char *screen_selected_id(const struct screen *screen)
{
	return screen->lists.selected ? screen->lists.kept.record.callback.id : "";
}

/* A page's key also leads back from it. */
static void turn_to(struct screen *screen, enum screen_page page)
{
	screen->page = screen->page == page ? SCREEN_OVERVIEW : page;
	screen->scroll = 0;
}

static void move(struct screen *screen, int rows)
{
	if (screen->page != SCREEN_OVERVIEW) {
		screen->scroll = MIN(MAX(screen->scroll + rows, 0), FAR);
		return;
	}
	if (rows == FAR)
		lists_move(&screen->lists, 0);
	lists_move(&screen->lists, rows);
}

static void enter(struct screen *screen)
{
	lists_move(&screen->lists, 0);
	if (screen->lists.selected)
		turn_to(screen, SCREEN_CALLBACK);
}

void screen_obey(struct screen *screen, enum command command)
{
	static const enum screen_page page_of[COMMAND_COUNT] = {
		[COMMAND_VERDICT] = SCREEN_VERDICT,
		[COMMAND_PATHS] = SCREEN_PATHS,
		[COMMAND_MESSAGES] = SCREEN_MESSAGES,
		[COMMAND_HELP] = SCREEN_HELP,
	};
	int page_rows = screen->page == SCREEN_OVERVIEW ? 5 : MAX(screen->page_rows - 1, 1);
	const int rows_of[COMMAND_COUNT] = {
		[COMMAND_UP] = -1,  [COMMAND_PAGE_UP] = -page_rows,  [COMMAND_FIRST] = -FAR,
		[COMMAND_DOWN] = 1, [COMMAND_PAGE_DOWN] = page_rows, [COMMAND_LAST] = FAR,
	};
	bool is_sideways = command == COMMAND_PREVIOUS || command == COMMAND_NEXT;

	if (rows_of[command])
		move(screen, rows_of[command]);
	else if (page_of[command])
		turn_to(screen, page_of[command]);
	else if (is_sideways && screen->page == SCREEN_CALLBACK)
		lists_move(&screen->lists, command == COMMAND_NEXT ? 1 : -1);
	else if (command == COMMAND_ENTER && screen->page == SCREEN_OVERVIEW)
		enter(screen);
	else if (command == COMMAND_BACK && screen->page == SCREEN_OVERVIEW)
		lists_deselect(&screen->lists);
	else if (command == COMMAND_BACK || command == COMMAND_ENTER)
		turn_to(screen, SCREEN_OVERVIEW);
}

static int draw_hint(const struct canvas *canvas, int column, const char *key, const char *action)
{
	int row = canvas->rows - 1;

	if (column + (int)(strlen(key) + 1 + strlen(action)) > canvas->columns)
		return canvas->columns;
	column = canvas_print(canvas, row, column, STYLE_BOLD, "%s", key);
	return canvas_print(canvas, row, column, STYLE_PLAIN, " %s", action) + 2;
}

static void draw_keys(const struct screen *screen, const struct canvas *canvas, int hidden)
{
	const char *const(*hints)[2] = pages[screen->page].hints;
	char scrolling[48] = "scroll";
	int column = 0;

	for (size_t i = 0; i < HINTS_MAX && hints[i][0]; i++)
		column = draw_hint(canvas, column, hints[i][0], hints[i][1]);
	if (hidden > screen->scroll)
		snprintf(scrolling, sizeof(scrolling), "scroll (%d more)", hidden - screen->scroll);
	if (hidden)
		draw_hint(canvas, column, "Up/Down", scrolling);
}

/* Returns how many of the page's lines do not fit. */
static int draw_page(struct screen *screen, const struct canvas *canvas, struct flow_area area,
		     const struct page_source *source)
{
	page_writer *write = pages[screen->page].write;
	char *text = write ? pages_text(write, source) : NULL;
	int lines = text ? flow_draw(canvas, (struct flow_area){0}, text)
			 : figures_paths_height(source->frame);
	int hidden = MAX(lines - area.rows, 0);

	area.scroll = screen->scroll = MIN(screen->scroll, hidden);
	if (text)
		flow_draw(canvas, area, text);
	else if (area.rows)
		figures_draw_paths(canvas, area, source->frame);
	free(text);
	return hidden;
}

void screen_draw(struct screen *screen, const struct canvas *canvas, int64_t silent_us)
{
	struct page_source source = {screen->lists.frame, screen->lists.selected, &screen->messages,
				     screen->zone, canvas->columns};
	struct flow_area area = {.top = 1, .rows = MAX(canvas->rows - 2, 0)};
	int hidden = 0;

	screen->page_rows = area.rows;
	status_draw_title(canvas, &source, silent_us);
	if (screen->page == SCREEN_OVERVIEW)
		overview_draw(canvas, area, &source, &screen->lists);
	else
		hidden = draw_page(screen, canvas, area, &source);
	if (canvas->rows > 1)
		draw_keys(screen, canvas, hidden);
}
