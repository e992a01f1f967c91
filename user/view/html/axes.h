/* A chart's scales of time and duration. Their labels are HTML, so no screen shrinks them. */
#pragma once

#include "view/html/markup.h"

struct axes {
	const struct html_page *page;
	int64_t from_at, to_at;
	double low_us, high_us, tick_us;
};

/* Takes in every bar, zero, and both durations. */
struct axes axes_fit(const struct html_page *page, double low_us, double high_us);

/* In percent of the plot, from its left and from its top. */
double axes_x(const struct axes *axes, int64_t at);
double axes_y(const struct axes *axes, double value_us);

/* A wide chart gets a second, denser set of times, for a screen that has room for them. */
void axes_print(const struct axes *axes, bool is_wide);

/* A sentence that says which zone the times are in, and when its offset changes. */
void axes_print_zone(const struct html_page *page);
