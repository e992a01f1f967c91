#include "view/screen/canvas.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <utf8proc.h>
#include <wchar.h>

#include "base/text.h"
#include "base/utf8.h"

#define ESCAPE_SIZE sizeof("\\u10ffff")

/* ncurses places a character by wcwidth, so one that text_width measures otherwise would stray. */
static bool can_show(const struct canvas *canvas, uint32_t character)
{
	return character < 0x80 ||
	       (canvas->is_unicode &&
		wcwidth((wchar_t)character) == utf8proc_charwidth((utf8proc_int32_t)character));
}

char *canvas_escape(const struct canvas *canvas, const char *text, char out[CANVAS_TEXT_SIZE])
{
	char safe[CANVAS_TEXT_SIZE];
	const char *rest = text_safe(safe, sizeof(safe), text);
	size_t used = 0;

	while (*rest && used + ESCAPE_SIZE < CANVAS_TEXT_SIZE) {
		uint32_t character;
		size_t size = utf8_decode(rest, strnlen(rest, 4), &character);

		if (can_show(canvas, character))
			used = (char *)mempcpy(out + used, rest, size) - out;
		else
			used += snprintf(out + used, ESCAPE_SIZE, "\\u%04x", character);
		rest += size;
	}
	out[used] = '\0';
	return out;
}

int canvas_width(const struct canvas *canvas, const char *text)
{
	char escaped[CANVAS_TEXT_SIZE];

	return text_width(canvas_escape(canvas, text, escaped));
}

int canvas_put(const struct canvas *canvas, int row, int column, int width, enum style style,
	       const char *text)
{
	char escaped[CANVAS_TEXT_SIZE], cut[4 * CANVAS_COLUMNS_MAX + 1];

	canvas_escape(canvas, text, escaped);
	width = MIN(MIN(width, canvas->columns - column), text_width(escaped));
	if (width <= 0 || column < 0)
		return column;
	if (row >= 0 && row < canvas->rows)
		canvas->put(canvas->context, row, column, style,
			    text_column(cut, sizeof(cut), escaped, width));
	return column + width;
}

int canvas_print(const struct canvas *canvas, int row, int column, enum style style,
		 const char *format, ...)
{
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments); // NOLINT(clang-analyzer-valist.*)
	va_end(arguments);
	return canvas_put(canvas, row, column, canvas->columns, style, text);
}

int canvas_repeat(const struct canvas *canvas, int row, int column, int count, enum style style,
		  const char *character)
{
	while (count-- > 0)
		column = canvas_put(canvas, row, column, 1, style, character);
	return column;
}
