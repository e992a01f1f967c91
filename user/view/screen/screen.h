/* What `top` shows, and what its keys do. It knows nothing of ncurses, and does no I/O. */
#pragma once

#include "view/screen/lists.h"
#include "view/screen/messages.h"

enum command {
	COMMAND_UP,
	COMMAND_DOWN,
	COMMAND_PAGE_UP,
	COMMAND_PAGE_DOWN,
	COMMAND_FIRST,
	COMMAND_LAST,
	COMMAND_PREVIOUS,
	COMMAND_NEXT,
	COMMAND_ENTER,
	COMMAND_BACK,
	COMMAND_VERDICT,
	COMMAND_PATHS,
	COMMAND_MESSAGES,
	COMMAND_HELP,
	COMMAND_QUIT, /* for the caller */
	COMMAND_COUNT
};

enum screen_page {
	SCREEN_OVERVIEW,
	SCREEN_CALLBACK,
	SCREEN_VERDICT,
	SCREEN_PATHS,
	SCREEN_MESSAGES,
	SCREEN_HELP,
	SCREEN_PAGE_COUNT
};

/* Set `zone`, and zero the rest. It needs a frame before any command or drawing. */
struct screen {
	const struct zone *zone;
	struct messages messages;
	struct lists lists;
	enum screen_page page;
	int scroll, page_rows;
};

/* The frame must last until the next one. */
void screen_take_frame(struct screen *screen, const struct frame *frame);
void screen_obey(struct screen *screen, enum command command);

/* The id of the selected callback, or "". */
const char *screen_selected_id(const struct screen *screen);

/* The canvas is empty. `silent_us` is the time since the last frame came. */
void screen_draw(struct screen *screen, const struct canvas *canvas, int64_t silent_us);
