#include "view/html/chart.h"

#include <math.h>

#include "base/array.h"
#include "base/calendar.h"
#include "base/text.h"
#include "base/time.h"
#include "record/names.h"

#define MARGIN_LEFT 56
#define MARGIN_RIGHT 18
#define MARGIN_TOP 10
#define MARGIN_BOTTOM 22
#define TIME_LABEL_WIDTH 85
#define VALUE_TICKS 4

struct chart {
	const struct html_page *page;
	double width, height;
	double low_us, high_us;
};

static double x_of(const struct chart *chart, double step)
{
	return MARGIN_LEFT + (chart->width - MARGIN_LEFT - MARGIN_RIGHT) * step /
				     chart->page->overview->step_count;
}

static double y_of(const struct chart *chart, double value_us)
{
	return MARGIN_TOP + (chart->height - MARGIN_TOP - MARGIN_BOTTOM) *
				    (chart->high_us - value_us) / (chart->high_us - chart->low_us);
}

/* Rounds up to a duration that suits a tick on an axis, such as 20 ms, 15 s or 6 h. */
static int64_t round_duration_us(double at_least_us)
{
	static const int64_t clock_s[] = {1,   2,   5,	 10,   15,   30,   60,	  120,
					  300, 600, 900, 1800, 3600, 7200, 21600, 43200};
	static const int digits[] = {1, 2, 5};
	int64_t days_us = DAY_US;

	for (int64_t power = 10; power < SECOND_US; power *= 10)
		for (size_t i = 0; i < ARRAY_SIZE(digits); i++)
			if (digits[i] * power >= at_least_us)
				return digits[i] * power;
	for (size_t i = 0; i < ARRAY_SIZE(clock_s); i++)
		if (clock_s[i] * SECOND_US >= at_least_us)
			return clock_s[i] * SECOND_US;
	while (days_us < at_least_us && days_us < INT64_MAX / 4)
		days_us *= 2;
	return days_us;
}

static void print_value_axis(struct chart *chart)
{
	double tick_us = round_duration_us((chart->high_us - chart->low_us) / VALUE_TICKS);
	int low = floor(chart->low_us / tick_us);
	int high = fmax(ceil(chart->high_us / tick_us), low + 1);

	chart->low_us = low * tick_us;
	chart->high_us = high * tick_us;
	for (int i = low; i <= high; i++) {
		double y = y_of(chart, i * tick_us);

		fprintf(chart->page->out,
			"<line%s x1=\"%d\" x2=\"%.0f\" y1=\"%.1f\" y2=\"%.1f\"/>"
			"<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
			i ? "" : " class=\"zero\"", MARGIN_LEFT, chart->width - MARGIN_RIGHT, y, y,
			MARGIN_LEFT - 6, y + 4, i ? TEXT_DURATION(i * tick_us) : "0");
	}
}

static void print_time_axis(const struct chart *chart)
{
	const struct html_page *page = chart->page;
	const struct overview *overview = page->overview;
	int64_t span_us = overview->step_us * (int64_t)overview->step_count;
	int64_t offset_us = zone_offset_s(page->zone, overview->first_at) * SECOND_US;
	int64_t tick_us =
		round_duration_us(fmax(overview->step_us, (double)span_us * TIME_LABEL_WIDTH /
								  (chart->width - MARGIN_LEFT)));
	int64_t at =
		calendar_floor(overview->start_at + offset_us + tick_us - 1, tick_us) - offset_us;

	for (; at < overview->start_at + span_us; at += tick_us) {
		double x = x_of(chart, (double)(at - overview->start_at) / overview->step_us);
		double y = chart->height - MARGIN_BOTTOM;

		fprintf(page->out,
			"<line class=\"zero\" x1=\"%.1f\" x2=\"%.1f\" y1=\"%.0f\" y2=\"%.0f\"/>"
			"<text x=\"%.1f\" y=\"%.0f\" text-anchor=\"middle\">",
			x, x, y, y + 4, fmin(x, chart->width - 28), y + 17);
		if ((at + offset_us) % DAY_US == 0)
			html_print_time(page, at, HTML_MONTH, HTML_DATE_END);
		else
			html_print_time(page, at, HTML_HOUR,
					tick_us < MINUTE_US ? HTML_SECOND_END : HTML_MINUTE_END);
		fputs("</text>\n", page->out);
	}
}

static void begin_chart(struct chart *chart, const char *subject)
{
	fprintf(chart->page->out,
		"<svg viewBox=\"0 0 %.0f %.0f\" role=\"img\" aria-label=\"%s over time\">\n",
		chart->width, chart->height, subject);
	print_value_axis(chart);
	print_time_axis(chart);
}

static void print_stack(const struct chart *chart, size_t index)
{
	const struct html_page *page = chart->page;
	const struct overview_sums *sums = &page->overview->steps[index].sums;
	double room = x_of(chart, 1) - x_of(chart, 0), width = room > 4 ? room * 0.86 : room;
	double below_us = 0;

	fputs("<g><title>", page->out);
	html_print_time(page, page->overview->start_at + (int64_t)index * page->overview->step_us,
			HTML_YEAR, HTML_SECOND_END);
	fprintf(page->out, ", %llu callbacks", (unsigned long long)sums->callbacks);
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		if (sums->segment_us[i] / sums->callbacks >= chart->high_us / 100)
			fprintf(page->out, "\n%s %s", segment_names[i],
				TEXT_DURATION(sums->segment_us[i] / sums->callbacks));
	fputs("</title>", page->out);
	for (size_t i = 0; i < SEGMENT_COUNT; i++) {
		double mean_us = sums->segment_us[i] / sums->callbacks;
		double top = y_of(chart, below_us + mean_us), height = y_of(chart, below_us) - top;

		if (height >= 0.05)
			fprintf(page->out,
				"<rect class=\"s%zu\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" "
				"height=\"%.2f\"/>",
				i, x_of(chart, index) + (room - width) / 2, top, width, height);
		below_us += mean_us;
	}
	fputs("</g>\n", page->out);
}

void html_print_segment_chart(const struct html_page *page)
{
	const struct overview *overview = page->overview;
	struct chart chart = {.page = page, .width = 1040, .height = 210};

	for (size_t i = 0; i < overview->step_count; i++) {
		const struct overview_sums *sums = &overview->steps[i].sums;

		if (sums->callbacks)
			chart.high_us =
				fmax(chart.high_us, overview_total_us(sums) / sums->callbacks);
	}
	begin_chart(&chart, "Mean of each segment");
	for (size_t i = 0; i < overview->step_count; i++)
		if (overview->steps[i].sums.callbacks)
			print_stack(&chart, i);
	fputs("</svg>\n", page->out);
}

/*
 * The line has a gap at each step with no measurement. A point between two gaps would be invisible,
 * so a second call, with `dots`, draws only those points.
 */
static void print_line(const struct chart *chart, enum lag lag, int percent, bool dots)
{
	const struct overview *overview = chart->page->overview;
	const struct overview_step *steps = overview->steps;
	FILE *out = chart->page->out;

	fprintf(out, "<path class=\"p%d%s\" d=\"", percent, dots ? " dots" : "");
	for (size_t i = 0; i < overview->step_count; i++) {
		bool follows = i && steps[i - 1].lag[lag].count;
		bool leads = i + 1 < overview->step_count && steps[i + 1].lag[lag].count;

		if (steps[i].lag[lag].count && dots == !(follows || leads))
			fprintf(out, "%c%.1f %.1f%s", follows ? 'L' : 'M', x_of(chart, i + 0.5),
				y_of(chart, percentiles_at(&steps[i].lag[lag], percent)),
				dots ? "h0" : "");
	}
	fputs("\"/>\n", out);
}

void html_print_lag_chart(const struct html_page *page, enum lag lag)
{
	static const int percents[] = {99, 95, 50};
	struct chart chart = {.page = page, .width = 335, .height = 140};

	for (size_t i = 0; i < page->overview->step_count; i++) {
		const struct percentiles *set = &page->overview->steps[i].lag[lag];

		if (!set->count)
			continue;
		chart.low_us = fmin(chart.low_us, percentiles_at(set, 50));
		chart.high_us = fmax(chart.high_us, percentiles_at(set, 99));
	}
	begin_chart(&chart, lag_names[lag]);
	for (size_t i = 0; i < ARRAY_SIZE(percents); i++) {
		print_line(&chart, lag, percents[i], false);
		print_line(&chart, lag, percents[i], true);
	}
	fputs("</svg>\n", page->out);
}
