/* The page that is being written, and how texts and times go onto it. */
#pragma once

#include <stdio.h>

#include "base/zone.h"
#include "report/overview.h"

struct html_page {
	FILE *out;
	const struct zone *zone; /* in which times are shown; NULL is UTC */
	const struct overview *overview;
};

/* Escapes any text, so that it is safe in an element or a quoted attribute. */
void html_print_text(FILE *out, const char *text);

/* Places in "2026-03-01 09:30:00.250000+08:00". */
enum html_time_mark {
	HTML_YEAR = 0,
	HTML_MONTH = 5,
	HTML_DATE_END = 10,
	HTML_HOUR = 11,
	HTML_MINUTE_END = 16,
	HTML_SECOND_END = 19,
	HTML_MS_END = 23,
	HTML_OFFSET = 26,
	HTML_OFFSET_END = 32
};

/* Prints the part of the time that lies between two of those places. */
void html_print_time(const struct html_page *page, int64_t at, enum html_time_mark from,
		     enum html_time_mark to);

/* The host's name, or the container's and its host's. */
void html_print_place(FILE *out, const struct place *place);
/* A segment's name, after a patch of its colour. */
void html_print_segment(FILE *out, enum segment segment);
/* Up to `most` segments with their means, largest first, of those that have this share. */
#define HTML_LEAST_SHARE 0.01
void html_print_means(FILE *out, const struct sums *sums, size_t most);
/* A round length, as it follows "every": "hour" or "15 minutes". */
void html_print_length(FILE *out, int64_t length_us);

/*
 * A table's row has a name, and then five figures at most, which a phone shows under the name.
 * These are a set's count, p50, p95, p99 and maximum.
 */
#define HTML_SET_HEADS "<th>Callbacks</th><th>p50</th><th>p95</th><th>p99</th><th>max</th>"
void html_print_set_cells(FILE *out, const struct percentiles *set);
