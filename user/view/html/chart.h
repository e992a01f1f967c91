/*
 * A chart over the overview's bars. Each period with a value lies under a radio button, and the
 * checked one shows its figures below the plot. So a tap or an arrow key reads any value with no
 * script, and a chart is one stop for the Tab key.
 */
#pragma once

#include "view/html/axes.h"

struct chart;

/* What one sort of chart shows. */
struct chart_kind {
	/* The highest value in a period, or NAN if it has none. */
	double (*top_us)(const struct chart *chart, size_t step);
	/* Prints SVG, in the axes' percent. */
	void (*draw)(const struct chart *chart);
	/* Prints the figures of a period that has a value. */
	void (*read_out)(const struct chart *chart, size_t step);
};

struct chart {
	const struct chart_kind *kind;
	const void *data; /* the kind's own */
	struct axes axes;
	char id[16];		/* of its caption, and unique on the page */
	bool is_wide;		/* else it is in a grid of small charts */
	uint32_t parts;		/* a bit for each part of the story to mark */
	const int64_t *gaps_us; /* may be NULL */
};

/* Print the caption between these two. */
void chart_begin(const struct chart *chart);
void chart_plot(const struct chart *chart);
/* Whatever is printed before this stays with the chart. */
void chart_end(const struct chart *chart);

/* A period's sides, in the axes' percent. */
double chart_left(const struct chart *chart, size_t step);
double chart_right(const struct chart *chart, size_t step);

/* Whether so much of a period is not covered that the chart shades it. */
bool chart_has_gap(const struct chart *chart, size_t step);

/* How to read a value. It is left out in print. */
#define CHART_HINT                                                                                 \
	"<span class=\"screen\">To read a chart's values, tap it, or reach it with Tab and use "   \
	"the arrow keys.</span>"
