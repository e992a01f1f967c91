/*
 * Passes frames from the collector to the display, which are two processes. They share memory for
 * two frames, and the collector fills one only once the display has moved to the other. So neither
 * ever waits, and a display that is stopped or stalled costs the collector nothing.
 */
#pragma once

#include "top/frame.h"

struct feed;

/* Call it before the fork. NULL with errno on failure. */
struct feed *feed_open(void);
void feed_close(struct feed *feed);

/* For the collector. */

/* Keeps the frames out of the processes that it forks from now on, since those have privileges. */
void feed_keep_private(struct feed *feed);
/* The frame to fill, or NULL if the display has not taken the last one yet. */
struct frame *feed_begin(struct feed *feed);
void feed_publish(struct feed *feed);
/* The id of the callback that is selected, or "". Returns `out`. */
char *feed_selection(const struct feed *feed, char out[RECORD_ID_SIZE]);

/* For the display. */

/* Becomes readable when a frame is published. */
int feed_fd(const struct feed *feed);
/* The new frame, or NULL if there is none. It is valid until this returns another. */
const struct frame *feed_take(struct feed *feed);
void feed_select(struct feed *feed, const char *id);
