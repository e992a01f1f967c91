#include "base/text.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/number.h"
#include "base/utf8.h"

#define PIECE_SIZE 12

struct range {
	uint32_t first, last;
};

/* wcwidth needs a UTF-8 locale, which a root shell or a service often lacks. */
static const struct range hidden[] = {
	{0, 0x1f},	  {0x7f, 0x9f},	    {0xad, 0xad},	{0x300, 0x36f},	  {0x61c, 0x61c},
	{0x180e, 0x180e}, {0x200b, 0x200f}, {0x2028, 0x202e},	{0x2060, 0x206f}, {0xfe00, 0xfe0f},
	{0xfeff, 0xfeff}, {0xfff9, 0xfffb}, {0xe0000, 0xe0fff},
};
static const struct range wide[] = {
	{0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},
	{0xf900, 0xfaff}, {0xfe30, 0xfe6f},   {0xff00, 0xff60},
	{0xffe0, 0xffe6}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd},
};

static bool is_in(const struct range *ranges, size_t count, uint32_t character)
{
	for (size_t i = 0; i < count && ranges[i].first <= character; i++)
		if (character <= ranges[i].last)
			return true;
	return false;
}

/* One character as it will be shown. */
struct piece {
	char bytes[PIECE_SIZE];
	size_t size;
	int width;
};

static struct piece next_piece(const char **text)
{
	struct piece piece = {.bytes = {**text}, .size = 1, .width = 1};
	uint32_t character;

	if (**text >= ' ' && **text < 0x7f) {
		++*text;
		return piece;
	}

	size_t taken = utf8_decode(*text, strnlen(*text, 4), &character);

	if (is_in(hidden, ARRAY_SIZE(hidden), character)) {
		piece.width = snprintf(piece.bytes, PIECE_SIZE,
				       character < 0x100 ? "\\x%02x" : "\\u%04x", character);
		piece.size = piece.width;
	} else {
		piece.size = utf8_copy(piece.bytes, PIECE_SIZE, *text, taken);
		piece.width += is_in(wide, ARRAY_SIZE(wide), character);
	}
	*text += taken;
	return piece;
}

/* Writes whole characters while they fit both limits, and takes their columns off `width`. */
static size_t fill(char *out, size_t size, const char *text, int *width)
{
	size_t used = 0;

	while (text && *text) {
		struct piece piece = next_piece(&text);

		if (used + piece.size >= size || piece.width > *width)
			break;
		memcpy(out + used, piece.bytes, piece.size);
		used += piece.size;
		*width -= piece.width;
	}
	return used;
}

char *text_safe(char *out, size_t size, const char *text)
{
	out[fill(out, size, text, &(int){INT32_MAX})] = '\0';
	return out;
}

int text_width(const char *text)
{
	int width = 0;

	while (text && *text)
		width += next_piece(&text).width;
	return width;
}

char *text_column(char *out, size_t size, const char *text, int width)
{
	int dots = text_width(text) <= width ? 0 : width < 3 ? width : 3;
	int left = width - dots;
	size_t used = fill(out, size, text, &left);

	for (int i = 0; i < dots + left && used + 1 < size; i++)
		out[used++] = i < dots ? '.' : ' ';
	out[used] = '\0';
	return out;
}

char *text_duration(char out[TEXT_DURATION_SIZE], int64_t duration_us)
{
	/* Each row holds until its rounding would carry into the next one. */
	static const struct {
		uint64_t below_us, step_us, steps_per_unit;
		const char *format;
	} forms[] = {
		{9995, 10, 100, "%s%llu.%02llums"},
		{99950, 100, 10, "%s%llu.%llums"},
		{999500, 1000, 1, "%s%llums"},
		{9995000, 10000, 100, "%s%llu.%02llus"},
		{59950000, 100000, 10, "%s%llu.%llus"},
		{3599500000, 1000000, 60, "%s%llum%02llus"},
		{172770000000, 60000000, 60, "%s%lluh%02llum"},
		{86398200000000, 3600000000, 24, "%s%llud%02lluh"},
		{UINT64_MAX, 86400000000, 1, "%s%llud"},
	};
	size_t i = 0;

	if (duration_us == NUMBER_NULL)
		return memcpy(out, "-", 2);

	uint64_t size_us = llabs(duration_us);

	while (size_us >= forms[i].below_us)
		i++;

	unsigned long long steps = (size_us + forms[i].step_us / 2) / forms[i].step_us;

	snprintf(out, TEXT_DURATION_SIZE, forms[i].format, duration_us < 0 && steps ? "-" : "",
		 steps / forms[i].steps_per_unit, steps % forms[i].steps_per_unit);
	return out;
}

const struct palette *text_palette(FILE *stream)
{
	static const struct palette plain = {"", "", "", "", "", "", ""};
	static const struct palette colour = {"\033[0m",  "\033[1m",  "\033[2m", "\033[31m",
					      "\033[33m", "\033[32m", "\033[36m"};
	const char *terminal = getenv("TERM");

	if (getenv("NO_COLOR") || (terminal && !strcmp(terminal, "dumb")))
		return &plain;
	return isatty(fileno(stream)) ? &colour : &plain;
}
