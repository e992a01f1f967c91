/* Draws running text, and breaks its lines at the canvas's edge. */
#pragma once

#include "base/text.h"
#include "view/screen/canvas.h"

/*
 * Code that prints for a terminal can print for a flow, with this palette. Its texts are control
 * bytes, which text_safe never lets a sender's text hold.
 */
extern const struct palette flow_palette;

/* The rows of the canvas that a text may take, and how many of its lines are scrolled past. */
struct flow_area {
	int top, rows, scroll;
};

/*
 * A line that is broken goes on under its own indentation, or under its tab if it has one. Returns
 * the lines of the whole text, so an area of no rows measures it.
 */
int flow_draw(const struct canvas *canvas, struct flow_area area, const char *text);

/* The same, and if the text is too long for the area, its last line there ends with "...". */
void flow_draw_start(const struct canvas *canvas, struct flow_area area, const char *text);
