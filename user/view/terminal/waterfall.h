/* One callback's segments as bars, with what is known of its time in the app. */
#pragma once

#include "base/text.h"
#include "base/zone.h"
#include "record/spans.h"

/* The columns that a line takes besides its bar. */
#define WATERFALL_MARGIN 26

struct waterfall {
	FILE *out;
	const struct palette *palette;
	const struct zone *zone;
	int64_t longest_us; /* the duration that is drawn `bar_width` wide; above 0 */
	int bar_width;
};

/* The request and what became of it, its bars, and the stamps that came after it. */
void waterfall_print(const struct waterfall *waterfall, const struct callback *callback);

/* Without what became of it, for a callback that is still open. */
void waterfall_print_so_far(const struct waterfall *waterfall, const struct callback *callback);

/* A line such as "Paid  TIME  2.00s before ORIGIN", or none if `at` is null. */
void waterfall_print_moment(const struct waterfall *waterfall, const char *name, int64_t at,
			    int64_t origin_at, const char *origin);

/* Its duration is null if the callback has no segment. */
struct span waterfall_widest(const struct callback *callback);
