#include "view/html/chart.h"

#include <math.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "view/html/verdict.h"

#define LANES_MAX 6
#define GAP_SHARE 10 /* a period is shaded if one part in this many is not covered */
#define NO_STEP SIZE_MAX

static const struct periods *periods_of(const struct chart *chart)
{
	return &chart->axes.page->overview->bars.periods;
}

double chart_left(const struct chart *chart, size_t step)
{
	return axes_x(&chart->axes, periods_of(chart)->edges_at[step]);
}

double chart_right(const struct chart *chart, size_t step)
{
	return chart_left(chart, step + 1);
}

bool chart_has_gap(const struct chart *chart, size_t step)
{
	return chart->gaps_us && chart->gaps_us[step] >= periods_of(chart)->length_us / GAP_SHARE;
}

/* Whether the chart marks that part of the story in that period. */
static bool is_marked(const struct chart *chart, size_t index, size_t step)
{
	const struct story_part *part = &chart->axes.page->overview->story->parts[index];
	const int64_t *edges_at = periods_of(chart)->edges_at;

	for (size_t i = 0; chart->parts >> index & 1 && i < part->period_count; i++)
		if (part->periods[i].from_at < edges_at[step + 1] &&
		    part->periods[i].to_at >= edges_at[step])
			return true;
	return false;
}

/* A finding's name, over a line that spans the bars in which it held. */
static void print_lane(const struct chart *chart, size_t index)
{
	const struct story_part *part = &chart->axes.page->overview->story->parts[index];
	const struct periods *periods = periods_of(chart);
	FILE *out = chart->axes.page->out;

	fprintf(out,
		"<div class=\"lane\"><p><span style=\"flex-basis:%.2f%%\"></span>"
		"<a href=\"#finding-%zu\"%s><b>%zu</b> ",
		chart_left(chart, periods_find(periods, part->periods[0].from_at)), index + 1,
		chart->is_wide ? "" : " tabindex=\"-1\"", index + 1);
	if (chart->is_wide)
		html_print_meaning(out, part->finding->meaning, part->finding);
	else
		fputs(cause_name(part->finding->cause), out);
	fputs("</a></p>", out);
	for (size_t i = 0; i < part->period_count; i++) {
		double left = chart_left(chart, periods_find(periods, part->periods[i].from_at));
		double right = chart_right(chart, periods_find(periods, part->periods[i].to_at));

		fprintf(out, "<i style=\"left:%.2f%%;width:%.2f%%\"></i>", left, right - left);
	}
	fputs("</div>\n", out);
}

static void print_lanes(const struct chart *chart)
{
	const struct story *story = chart->axes.page->overview->story;
	size_t count = 0;

	for (size_t i = 0; i < story->part_count; i++)
		if (chart->parts >> i & 1 && story->parts[i].period_count && count++ < LANES_MAX)
			print_lane(chart, i);
	if (count > LANES_MAX)
		fprintf(chart->axes.page->out,
			"<p class=\"lane note\">%s named only in the values below.</p>\n",
			count == LANES_MAX + 1 ? "A later finding is" : "Later findings are");
}

static void print_gaps(const struct chart *chart)
{
	FILE *out = chart->axes.page->out;

	fputs("<path class=\"gap\" d=\"", out);
	for (size_t i = 0; i < periods_of(chart)->count; i++)
		if (chart_has_gap(chart, i))
			fprintf(out, "M%.2f 0V100H%.2fV0z", chart_left(chart, i),
				chart_right(chart, i));
	fputs("\"/>", out);
}

/* The first period from `step` on that has a value. */
static size_t find_value(const struct chart *chart, size_t step)
{
	for (; step < periods_of(chart)->count; step++)
		if (!isnan(chart->kind->top_us(chart, step)))
			return step;
	return NO_STEP;
}

static size_t find_highest(const struct chart *chart)
{
	size_t highest = find_value(chart, 0);

	for (size_t i = highest; i != NO_STEP; i = find_value(chart, i + 1))
		if (chart->kind->top_us(chart, i) > chart->kind->top_us(chart, highest))
			highest = i;
	return highest;
}

/* A bar can be narrower than a finger, so these lead to its neighbours. */
static void print_arrow(const struct chart *chart, const char *class, size_t step)
{
	if (step != NO_STEP)
		fprintf(chart->axes.page->out, "<label class=\"%s\" for=\"%s-%zu\"></label>", class,
			chart->id, step);
}

static void print_figures(const struct chart *chart, size_t step, bool is_highest)
{
	const struct html_page *page = chart->axes.page;
	const int64_t *edges_at = periods_of(chart)->edges_at;
	FILE *out = page->out;

	fprintf(out, "<p id=\"%s-%zuv\"><small>%s%s</small> ", chart->id, step,
		is_highest ? "Highest: " : "",
		TIMESTAMP_PERIOD(edges_at[step], edges_at[step + 1], page->zone));
	chart->kind->read_out(chart, step);
	if (chart_has_gap(chart, step))
		fprintf(out, "<span>records may be missing for %s</span> ",
			TEXT_DURATION(chart->gaps_us[step]));
	for (size_t i = 0; i < page->overview->story->part_count; i++)
		if (is_marked(chart, i, step))
			fprintf(out, "<span class=\"bad\">finding %zu</span> ", i + 1);
	fputs("</p>", out);
}

static void print_values(const struct chart *chart)
{
	FILE *out = chart->axes.page->out;
	size_t highest = find_highest(chart), before = NO_STEP, next;

	for (size_t i = find_value(chart, 0); i != NO_STEP; before = i, i = next) {
		next = find_value(chart, i + 1);
		fprintf(out,
			"<input type=\"radio\" name=\"%s\" id=\"%s-%zu\" aria-labelledby=\"%s-%zuv\" "
			"style=\"left:%.2f%%;width:%.2f%%\"%s><div class=\"value\">",
			chart->id, chart->id, i, chart->id, i, chart_left(chart, i),
			chart_right(chart, i) - chart_left(chart, i),
			i == highest ? " checked" : "");
		print_figures(chart, i, i == highest && (before != NO_STEP || next != NO_STEP));
		print_arrow(chart, "back", before);
		print_arrow(chart, "on", next);
		fputs("</div>\n", out);
	}
}

void chart_begin(const struct chart *chart)
{
	fprintf(chart->axes.page->out, "<figure%s><figcaption id=\"%s\">",
		chart->is_wide ? " class=\"wide\"" : "", chart->id);
}

void chart_plot(const struct chart *chart)
{
	FILE *out = chart->axes.page->out;

	fputs("</figcaption>\n<div class=\"lanes\">", out);
	print_lanes(chart);
	fprintf(out,
		"</div><div class=\"plot\" role=\"radiogroup\" aria-labelledby=\"%s\">"
		"<div aria-hidden=\"true\">",
		chart->id);
	axes_print(&chart->axes, chart->is_wide);
	fputs("<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\">", out);
	print_gaps(chart);
	chart->kind->draw(chart);
	fputs("</svg></div>\n", out);
	print_values(chart);
	fputs("</div><div>", out);
}

void chart_end(const struct chart *chart)
{
	fputs("</div></figure>\n", chart->axes.page->out);
}
