/* What the files of the HTML report share. */
#pragma once

#include <stdio.h>

#include "base/zone.h"
#include "report/overview.h"

struct html_page {
	FILE *out;
	const struct zone *zone;
	const struct overview *overview;
};

/* Any text, made inert for an element or a quoted attribute. */
void html_print_text(FILE *out, const char *text);

/* Characters [from, to) of the RFC 3339 time, with a space for its T. */
void html_print_time(const struct html_page *page, int64_t at, int from, int to);
enum {
	HTML_YEAR = 0,
	HTML_MONTH = 5,
	HTML_DATE_END = 10,
	HTML_HOUR = 11,
	HTML_MINUTE_END = 16
};
enum {
	HTML_SECOND_END = 19,
	HTML_MS_END = 23,
	HTML_OFFSET = 26,
	HTML_OFFSET_END = 32
};

/* The class "sN" gives an element the colour of segment N, as var(--c). */
void html_print_style(FILE *out);

void html_print_segment_chart(const struct html_page *page);
void html_print_lag_chart(const struct html_page *page, enum lag lag);
void html_print_waterfall(const struct html_page *page, const struct overview_event *event);
