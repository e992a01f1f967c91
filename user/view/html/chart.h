/* The report's charts over time, as inline SVG. */
#pragma once

#include "view/html/markup.h"

/* A stacked bar for each step: the mean of each segment. */
void html_print_segment_chart(const struct html_page *page);

/* A line for each of the lag's p50, p95 and p99. */
void html_print_lag_chart(const struct html_page *page, enum lag lag);
