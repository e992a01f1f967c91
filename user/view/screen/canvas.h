/* A screen to draw on. All text passes through here, and comes out safe and within its cells. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_HEADING,
	STYLE_SELECTED,
	STYLE_BAD,
	STYLE_WARNING,
	STYLE_GOOD,
	STYLE_CYAN,
	STYLE_BLUE,
	STYLE_MAGENTA,
	STYLE_COUNT
};

/* A wider terminal has its right side left empty. */
#define CANVAS_COLUMNS_MAX 240

struct canvas {
	int rows, columns;
	bool is_unicode; /* the locale is UTF-8; in any other, only ASCII is drawn */
	bool has_colour;
	/* Gets text that the terminal can show, and that lies within the canvas. */
	void (*put)(void *context, int row, int column, enum style style, const char *text);
	void *context;
};

/* As text_safe, and it also escapes the characters that this terminal cannot show. */
#define CANVAS_TEXT_SIZE 12288
char *canvas_escape(const struct canvas *canvas, const char *text, char out[CANVAS_TEXT_SIZE]);

/* The columns that `text` takes, once it is escaped. */
int canvas_width(const struct canvas *canvas, const char *text);

/* Draws `text`, cut with "..." to `width` and to the canvas. Returns the column after it. */
int canvas_put(const struct canvas *canvas, int row, int column, int width, enum style style,
	       const char *text);

/* The same, with the rest of the row for its width. */
__attribute__((format(printf, 5, 6))) int canvas_print(const struct canvas *canvas, int row,
						       int column, enum style style,
						       const char *format, ...);

/* Draws a character of one column `count` times. Returns the column after them. */
int canvas_repeat(const struct canvas *canvas, int row, int column, int count, enum style style,
		  const char *character);
