#include "view/html/segments.h"

#include <math.h>

#include "base/text.h"
#include "view/html/chart.h"
#include "view/html/terms.h"

#define PLACE_CHARTS_MAX 6
#define BAR_WIDTH 0.86 /* of its period */
#define DOT_ABOVE 5    /* percent of the plot, from a bar's top to the mark of a failure */

/* The chart's data is a place, or NULL for all hosts together. */
static const struct sums *sums_at(const struct chart *chart, size_t step)
{
	const struct place *place = chart->data;

	return place ? &place->steps[step] : &chart->axes.page->overview->bars.steps[step].sums;
}

static double top_us(const struct chart *chart, size_t step)
{
	const struct sums *sums = sums_at(chart, step);

	return sums->callbacks ? sums_mean_total_us(sums) : NAN;
}

static void draw_segment(const struct chart *chart, enum segment segment)
{
	const struct html_page *page = chart->axes.page;

	fprintf(page->out, "<path class=\"s%d\" d=\"", segment);
	for (size_t i = 0; i < page->overview->bars.periods.count; i++) {
		const struct sums *sums = sums_at(chart, i);
		double room = chart_right(chart, i) - chart_left(chart, i), below_us = 0;

		for (size_t lower = 0; lower < segment; lower++)
			below_us += sums_mean_us(sums, lower);

		double bottom = axes_y(&chart->axes, below_us);
		double top = axes_y(&chart->axes, below_us + sums_mean_us(sums, segment));

		if (bottom - top >= 0.05)
			fprintf(page->out, "M%.2f %.2fV%.2fh%.2fV%.2fz",
				chart_left(chart, i) + room * (1 - BAR_WIDTH) / 2, bottom, top,
				room * BAR_WIDTH, bottom);
	}
	fputs("\"/>", page->out);
}

static void draw(const struct chart *chart)
{
	const struct html_page *page = chart->axes.page;

	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		if (page->overview->segment[i].count)
			draw_segment(chart, i);
	/* A refusal is quick, so no bar would show it. */
	fputs("<path class=\"line dots failed\" d=\"", page->out);
	for (size_t i = 0; i < page->overview->bars.periods.count; i++)
		if (sums_at(chart, i)->failed)
			fprintf(page->out, "M%.2f %.1fh0",
				(chart_left(chart, i) + chart_right(chart, i)) / 2,
				axes_y(&chart->axes, top_us(chart, i)) - DOT_ABOVE);
	fputs("\"/>", page->out);
}

static void read_out(const struct chart *chart, size_t step)
{
	const struct sums *sums = sums_at(chart, step);
	FILE *out = chart->axes.page->out;

	fprintf(out, "<span><b>%s</b> %s %s</span> ", TEXT_DURATION(sums_mean_total_us(sums)),
		sums->callbacks == 1 ? "for" : "mean of", TEXT_COUNT(sums->callbacks, "callback"));
	if (sums->failed)
		fprintf(out, "<span class=\"bad\">%llu failed</span> ",
			(unsigned long long)sums->failed);
	html_print_means(out, sums, SEGMENT_COUNT);
}

static const struct chart_kind bars = {top_us, draw, read_out};

static double highest_us(const struct html_page *page, const struct place *place)
{
	const struct chart chart = {.data = place, .axes.page = page};
	double high_us = 0;

	for (size_t i = 0; i < page->overview->bars.periods.count; i++)
		high_us = fmax(high_us, top_us(&chart, i));
	return high_us;
}

/* The segments that took much of the time, with their meanings, and then the chart's other marks.
 */
static void print_key(const struct html_page *page)
{
	const struct overview *overview = page->overview;
	enum segment ranked[SEGMENT_COUNT];
	size_t large = sums_rank(&overview->sums, HTML_LEAST_SHARE, ranked);
	size_t count = sums_rank(&overview->sums, 0, ranked);
	FILE *out = page->out;

	fputs("<h3>Share of all the time</h3><dl class=\"shares\">", out);
	for (size_t i = 0; i < large; i++) {
		fputs("<dt>", out);
		html_print_segment(out, ranked[i]);
		fprintf(out, " <b>%.0f%%</b></dt><dd>%s</dd>\n",
			100 * sums_mean_us(&overview->sums, ranked[i]) /
				sums_mean_total_us(&overview->sums),
			html_segment_meanings[ranked[i]]);
	}
	fputs("</dl><p class=\"keys note\">", out);
	for (size_t i = large; i < count; i++) {
		fputs(i == large ? "<span>Under 1% each:</span> <span>" : "<span>", out);
		html_print_segment(out, ranked[i]);
		fputs("</span> ", out);
	}
	fputs("</p>\n", out);
}

static bool has_gaps(const struct html_page *page, const int64_t *gaps_us)
{
	const struct chart chart = {.axes.page = page, .gaps_us = gaps_us};

	for (size_t i = 0; i < page->overview->bars.periods.count; i++)
		if (chart_has_gap(&chart, i))
			return true;
	return false;
}

static void print_marks(const struct html_page *page, const struct place *const *places,
			size_t count)
{
	bool is_shaded = has_gaps(page, page->overview->bars.gaps_us);

	for (size_t i = 0; i < count; i++)
		is_shaded |= has_gaps(page, places[i]->gaps_us);
	fputs("<p class=\"keys note\">", page->out);
	if (page->overview->story->part_count)
		fputs("<span><i class=\"key span\"></i>when a finding held</span> ", page->out);
	if (page->overview->sums.failed)
		fputs("<span><i class=\"key failed\"></i>a callback failed</span> ", page->out);
	if (is_shaded)
		fputs("<span><i class=\"key gap\"></i>records may be missing</span>", page->out);
	fputs("</p>\n", page->out);
}

static void print_whole_chart(const struct html_page *page)
{
	const struct overview *overview = page->overview;
	const struct chart chart = {.kind = &bars,
				    .axes = axes_fit(page, 0, highest_us(page, NULL)),
				    .id = "all",
				    .is_wide = true,
				    .parts = UINT32_MAX,
				    .gaps_us = overview->bars.gaps_us};

	chart_begin(&chart);
	fputs("<b>", page->out);
	if (overview->places.host_count > 1)
		fputs("All hosts, averaged together", page->out);
	else
		html_print_place(page->out, overview->places.hosts_by_name);
	fputs("</b>", page->out);
	chart_plot(&chart);
	chart_end(&chart);
}

/* Returns how many there are to choose from. A lone host's chart would repeat the first one. */
static size_t choose_places(const struct places *places,
			    const struct place *chosen[PLACE_CHARTS_MAX])
{
	size_t count = 0;

	for (size_t i = 0; i < places->count; i++) {
		const struct place *place = places->all[i];

		if (!place->sums.callbacks || (places->host_count == 1 && !*place->container.name))
			continue;
		if (count < PLACE_CHARTS_MAX)
			chosen[count] = place;
		count++;
	}
	return count;
}

static void print_place_charts(const struct html_page *page, const struct place *const *places,
			       size_t count, bool has_more)
{
	FILE *out = page->out;
	double high_us = 0;

	for (size_t i = 0; i < count; i++)
		high_us = fmax(high_us, highest_us(page, places[i]));
	fprintf(out, "<h3>Each by itself <small>%s%s</small></h3><div class=\"grid\">\n",
		count > 1 ? "on one scale" : "",
		has_more ? ": those that findings name, then the slowest. The rest are under Hosts"
			 : "");
	for (size_t i = 0; i < count; i++) {
		struct chart chart = {.kind = &bars,
				      .data = places[i],
				      .axes = axes_fit(page, 0, high_us),
				      .parts = places[i]->parts,
				      .gaps_us = places[i]->gaps_us};

		snprintf(chart.id, sizeof(chart.id), "host%d", (int)i);
		chart_begin(&chart);
		fputs("<b>", out);
		html_print_place(out, places[i]);
		fputs("</b>", out);
		if (places[i]->clock.state == CLOCK_STATE_DRIFTED)
			fputs(" <small class=\"warn\">times are by its wrong clock</small>", out);
		chart_plot(&chart);
		chart_end(&chart);
	}
	fputs("</div>\n", out);
}

static void print_percentiles(const struct html_page *page)
{
	const struct overview *overview = page->overview;
	FILE *out = page->out;

	fputs("<details><summary>Percentiles of each segment</summary><table>"
	      "<thead><tr><th>Segment</th>" HTML_SET_HEADS "</tr></thead>\n",
	      out);
	for (size_t i = 0; i < SEGMENT_COUNT; i++) {
		if (!overview->segment[i].count)
			continue;
		fputs("<tr><td>", out);
		html_print_segment(out, i);
		fputs("</td>", out);
		html_print_set_cells(out, &overview->segment[i]);
		fputs("</tr>\n", out);
	}
	fputs("<tr><td><b>total</b></td>", out);
	html_print_set_cells(out, &overview->total);
	fputs("</tr></table></details>\n", out);
}

void html_print_segments(const struct html_page *page)
{
	const struct place *places[PLACE_CHARTS_MAX];
	size_t choice = choose_places(&page->overview->places, places);
	size_t count = choice < PLACE_CHARTS_MAX ? choice : PLACE_CHARTS_MAX;
	FILE *out = page->out;

	fputs("<section id=\"segments\"><h2>Where the time went</h2>\n"
	      "<p class=\"note\">There is a bar for every ",
	      out);
	html_print_length(out, page->overview->bars.periods.length_us);
	fputs(". Its height is the mean time from a callback's arrival to its answer, and its "
	      "colours are the segments, or stages, of that time. ",
	      out);
	axes_print_zone(page);
	fputs(" " CHART_HINT "</p>\n", out);
	print_whole_chart(page);
	print_marks(page, places, count);
	print_key(page);
	if (count)
		print_place_charts(page, places, count, choice > count);
	print_percentiles(page);
	fputs("</section>\n", out);
}
