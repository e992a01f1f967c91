#include "base/text.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

#include "base/number.h"
#include "base/utf8.h"

#define PIECE_SIZE 12
#define ACCENT_FIRST 0x300
#define ACCENT_LAST 0x36f

/*
 * Controls, and characters that could disguise a text: those that are invisible or reorder a line,
 * and loose accents, with which two different ids look the same. An unassigned one may be either.
 */
static bool needs_escape(uint32_t character)
{
	const utf8proc_property_t *property = utf8proc_get_property((utf8proc_int32_t)character);

	switch (property->category) {
	case UTF8PROC_CATEGORY_CC:
	case UTF8PROC_CATEGORY_CF:
	case UTF8PROC_CATEGORY_CN:
	case UTF8PROC_CATEGORY_ZL:
	case UTF8PROC_CATEGORY_ZP:
		return true;
	default:
		return property->ignorable ||
		       (character >= ACCENT_FIRST && character <= ACCENT_LAST);
	}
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

	if (needs_escape(character)) {
		piece.width = snprintf(piece.bytes, PIECE_SIZE,
				       character < 0x100 ? "\\x%02x" : "\\u%04x", character);
		piece.size = piece.width;
	} else {
		piece.size = utf8_copy(piece.bytes, PIECE_SIZE, *text, taken);
		/* wcwidth would need a UTF-8 locale, which a root shell or a service often lacks.
		 */
		piece.width = utf8proc_charwidth((utf8proc_int32_t)character);
	}
	*text += taken;
	return piece;
}

char *text_safe(char *out, size_t size, const char *text)
{
	size_t used = 0;

	while (text && *text) {
		struct piece piece = next_piece(&text);

		if (used + piece.size >= size)
			break;
		memcpy(out + used, piece.bytes, piece.size);
		used += piece.size;
	}
	out[used] = '\0';
	return out;
}

int text_width(const char *text)
{
	int width = 0;

	while (text && *text)
		width += next_piece(&text).width;
	return width;
}

/*
 * Fills `width` columns with whole characters, `dots` dots and spaces. False if the text was cut.
 * Marks take bytes but no columns, so a byte is held back for each column that is still empty.
 */
static bool fill_column(char *out, size_t size, const char *text, int width, int dots)
{
	size_t used = 0;
	bool whole = true;

	while (text && *text) {
		struct piece piece = next_piece(&text);

		whole = piece.width <= width - dots &&
			used + piece.size + (width - piece.width) < size;
		if (!whole)
			break;
		memcpy(out + used, piece.bytes, piece.size);
		used += piece.size;
		width -= piece.width;
	}
	for (int i = 0; i < width && used + 1 < size; i++)
		out[used++] = i < dots ? '.' : ' ';
	out[used] = '\0';
	return whole;
}

char *text_column(char *out, size_t size, const char *text, int width)
{
	if (!fill_column(out, size, text, width, 0))
		fill_column(out, size, text, width, width < 3 ? width : 3);
	return out;
}

char *text_duration(char out[TEXT_DURATION_SIZE], int64_t duration_us)
{
	/* A form is used up to where rounding would need the next one: 9.995ms is 10.0ms. */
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

char *text_count(char *out, size_t size, int64_t count, const char *noun)
{
	snprintf(out, size, "%lld %s%s", (long long)count, noun, count == 1 ? "" : "s");
	return out;
}

char *text_agree(char *out, size_t size, int64_t count, const char *words)
{
	size_t used = 0;
	bool is_wanted = true;

	for (; *words && used + 1 < size; words++) {
		if (*words == '{')
			is_wanted = (count == 1) == (words[strcspn(words, "|}")] == '|');
		else if (*words == '|')
			is_wanted = count != 1;
		else if (*words == '}')
			is_wanted = true;
		else if (is_wanted)
			out[used++] = *words;
	}
	out[used] = '\0';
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
