/* What the collector remembers for `top` between frames. Its size is fixed, and it does no I/O. */
#pragma once

#include "diagnose/running.h"
#include "top/frame.h"

struct board;

/* With a `slow_us`, only the slow and the failed callbacks are listed as recent. */
struct board *board_new(int64_t slow_us, int64_t now_mono_us);
void board_free(struct board *board);

/* Takes a callback that is judged, or a record of any other type. */
void board_add(struct board *board, const struct record *record, int64_t now_mono_us);

/* Forgets the requests so far, once they turn out not to be callbacks. */
void board_forget_requests(struct board *board);

/* The callback with this id stays among the recent ones, however many end after it. */
void board_follow(struct board *board, const char *id);

/* Fills in all of the frame but `host`, `ports`, `scope` and `earlier`. */
void board_fill(struct board *board, const struct open_callbacks *open,
		const struct running_verdict *running, int64_t now_mono_us, struct frame *frame);

/* Whether a callback belongs at the head of the recent ones. */
bool board_is_notable(const struct callback *callback, int64_t slow_us);
