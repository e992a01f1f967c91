/* The open callbacks and the recent ones, with one selection that moves through both. */
#pragma once

#include "base/zone.h"
#include "top/frame.h"
#include "view/screen/flow.h"

enum list {
	LIST_OPEN,
	LIST_RECENT,
	LIST_COUNT
};

struct list_item {
	const struct record *record;
	const struct open_callback *open; /* NULL if it has ended */
	bool is_gone;  /* it was open when last seen, and is now in neither of the frame's lists */
	bool is_first; /* it was slow or failed in the last minute */
};

/* Starts as all zeroes. */
struct lists {
	const struct frame *frame;
	struct list_item items[OPEN_LISTED_MAX + FRAME_RECENT_MAX + 1]; /* the open ones first */
	size_t counts[LIST_COUNT], scrolls[LIST_COUNT];
	/* The most that were open of late. That room is kept, so that the screen does not jump. */
	size_t open_peak;
	int64_t open_peak_at;
	const struct list_item *selected; /* or NULL */
	/* A copy of the selected callback, which outlives the frames. */
	struct open_callback kept;
	bool is_kept_open;
};

/* The selection stays on its callback. */
void lists_take_frame(struct lists *lists, const struct frame *frame);

/* Moves the selection by so many rows. With none, it selects the first. */
void lists_move(struct lists *lists, int rows);
void lists_deselect(struct lists *lists);

/* The rows that it would fill, with its heading. */
int lists_height(const struct lists *lists, enum list list);
/* Scrolls the list if it must, to show the selection. */
void lists_draw(struct lists *lists, enum list list, const struct canvas *canvas,
		struct flow_area area, const struct zone *zone);
