/* Text for people at a terminal. Each function that fills `out` returns it. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/*
 * A sender's text with nothing left that a terminal would act on: controls, C1, and characters
 * that are invisible or reorder a line become \x1b or \u202e. Cut to fit `size`.
 */
char *text_safe(char *out, size_t size, const char *text);

/* The same, padded or cut (with "...") to exactly `width` columns. `size` is over 4 * width. */
char *text_column(char *out, size_t size, const char *text, int width);

/* The columns that text_safe's result takes. */
int text_width(const char *text);

/* At most 7 columns and a sign: "0.04ms", "12.3ms", "250ms", "1.25s", "4m05s", "8h00m", or "-". */
#define TEXT_DURATION_SIZE 24
char *text_duration(char out[TEXT_DURATION_SIZE], int64_t duration_us);

/* "1 callback", or "2 callbacks". */
char *text_count(char *out, size_t size, int64_t count, const char *noun);

/*
 * Makes `words` agree with a count: "event{s} {was|were} lost" becomes "event was lost" for 1, and
 * otherwise "events were lost". They must not be a sender's.
 */
char *text_agree(char *out, size_t size, int64_t count, const char *words);

/* These last until the end of the enclosing block. */
#define TEXT_SAFE(text) text_safe((char[1024]){0}, 1024, (text))
#define TEXT_COLUMN(text, width) text_column((char[512]){0}, 512, (text), (width))
#define TEXT_DURATION(duration_us) text_duration((char[TEXT_DURATION_SIZE]){0}, (duration_us))
#define TEXT_COUNT(count, noun) text_count((char[96]){0}, 96, (int64_t)(count), (noun))
#define TEXT_AGREE(count, words) text_agree((char[256]){0}, 256, (int64_t)(count), (words))

/* Escape sequences, or all "" where there is to be no colour. */
struct palette {
	const char *reset, *bold, *dim, *red, *yellow, *green, *cyan;
};

/* Colour only on a terminal, and never with NO_COLOR. It asks the kernel, so keep the result. */
const struct palette *text_palette(FILE *stream);
