#include "view/html/lags.h"

#include <math.h>

#include "base/array.h"
#include "base/text.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "record/names.h"
#include "view/html/chart.h"
#include "view/html/hosts.h"

#define CLOCKS_NAMED_MAX 3

static const char *const lag_meanings[] = {
	[LAG_UPSTREAM] = "from the payment until the provider first sent its callback",
	[LAG_EDGE] = "from the provider's first sending until the callback was read here",
	[LAG_APP] = "from its being read here until the app took it up",
	[LAG_HANDLE] = "from the app's taking it up until it had dealt with it",
	[LAG_DELIVERY] = "from the payment until the callback's first byte came",
};
ARRAY_COVERS(lag_meanings, LAG_COUNT);

static const int percents[] = {50, 95, 99};

/* A chart's data. */
struct lag_choice {
	enum lag_kind kind;
	enum lag lag;
};

static const struct percentiles *set_at(const struct chart *chart, size_t step)
{
	const struct lag_choice *choice = chart->data;

	return &chart->axes.page->overview->bars.steps[step].lag[choice->kind][choice->lag];
}

static double top_us(const struct chart *chart, size_t step)
{
	return set_at(chart, step)->count ? (double)percentiles_at(set_at(chart, step), 99) : NAN;
}

/*
 * The line has a gap at each step with no measurement. A point between two gaps would be invisible,
 * so a second call, with `dots`, draws only those points.
 */
static void draw_line(const struct chart *chart, int percent, bool dots)
{
	size_t count = chart->axes.page->overview->bars.periods.count;
	FILE *out = chart->axes.page->out;

	fprintf(out, "<path class=\"line p%d%s\" d=\"", percent, dots ? " dots" : "");
	for (size_t i = 0; i < count; i++) {
		bool follows = i && set_at(chart, i - 1)->count;
		bool leads = i + 1 < count && set_at(chart, i + 1)->count;

		if (set_at(chart, i)->count && dots == !(follows || leads))
			fprintf(out, "%c%.2f %.1f%s", follows ? 'L' : 'M',
				(chart_left(chart, i) + chart_right(chart, i)) / 2,
				axes_y(&chart->axes, percentiles_at(set_at(chart, i), percent)),
				dots ? "h0" : "");
	}
	fputs("\"/>", out);
}

static void draw(const struct chart *chart)
{
	for (size_t i = ARRAY_SIZE(percents); i-- > 0;) {
		draw_line(chart, percents[i], false);
		draw_line(chart, percents[i], true);
	}
}

static void read_out(const struct chart *chart, size_t step)
{
	const struct percentiles *set = set_at(chart, step);
	FILE *out = chart->axes.page->out;

	for (size_t i = 0; i < ARRAY_SIZE(percents); i++)
		fprintf(out, "<span><i class=\"key p%d\"></i>p%d <b>%s</b></span> ", percents[i],
			percents[i], TEXT_DURATION(percentiles_at(set, percents[i])));
	fprintf(out, "<span>%s</span> ", TEXT_COUNT(set->count, "callback"));
}

static const struct chart_kind lines = {top_us, draw, read_out};

static void print_wrong_clocks(const struct html_page *page)
{
	const struct places *places = &page->overview->places;
	size_t count = 0;

	fputs("<span class=\"flag\"><b>Bent by a wrong clock.</b> ", page->out);
	for (size_t i = 0; i < places->count; i++) {
		if (!place_bends_lags(places->all[i]) || count++ >= CLOCKS_NAMED_MAX)
			continue;
		fputs("On ", page->out);
		html_print_place(page->out, places->all[i]);
		fputs(", ", page->out);
		html_print_clock_fault(page->out, &places->all[i]->clock);
		fputs(". ", page->out);
	}
	if (count > CLOCKS_NAMED_MAX)
		fprintf(page->out, "Clocks lists %s. ",
			TEXT_COUNT(count - CLOCKS_NAMED_MAX, "more such host"));
	fputs("These lags may be out by as much.</span>", page->out);
}

/* It is by the hour where the bars are longer. On paper, the chart stands for it. */
static void print_table(const struct html_page *page, const struct lag_choice *choice)
{
	const struct overview *overview = page->overview;
	const struct overview_series *series =
		overview->hours.steps ? &overview->hours : &overview->bars;
	FILE *out = page->out;

	fputs("<details class=\"long\"><summary>Table for every ", out);
	html_print_length(out, series->periods.length_us);
	fprintf(out, "</summary><table><thead><tr><th>From%s</th>" HTML_SET_HEADS "</tr></thead>\n",
		choice->kind == LAGS_BENT ? " <b class=\"warn\">(bent by a wrong clock)</b>" : "");
	fputs("<tr><td>The whole time</td>", out);
	html_print_set_cells(out, &overview->lag[choice->kind][choice->lag]);
	fputs("</tr>\n", out);
	for (size_t i = 0; i < series->periods.count; i++) {
		const struct percentiles *set = &series->steps[i].lag[choice->kind][choice->lag];

		if (!set->count)
			continue;
		fprintf(out, "<tr><td>%s</td>",
			TIMESTAMP_PLAIN(series->periods.edges_at[i], page->zone));
		html_print_set_cells(out, set);
		fputs("</tr>\n", out);
	}
	fputs("</table></details>", out);
}

static void print_chart(const struct html_page *page, const struct lag_choice *choice)
{
	const struct overview *overview = page->overview;
	struct chart chart = {.kind = &lines,
			      .data = choice,
			      .axes.page = page,
			      .gaps_us = overview->bars.gaps_us};
	double low_us = 0, high_us = 0;

	for (size_t i = 0; i < overview->bars.periods.count; i++) {
		if (set_at(&chart, i)->count)
			low_us = fmin(low_us, percentiles_at(set_at(&chart, i), 50));
		high_us = fmax(high_us, top_us(&chart, i));
	}
	chart.axes = axes_fit(page, low_us, high_us);
	snprintf(chart.id, sizeof(chart.id), "%s%s", choice->kind == LAGS_BENT ? "bent-" : "",
		 lag_names[choice->lag]);
	chart_begin(&chart);
	fprintf(page->out, "<b>%s</b> <small>%s", lag_names[choice->lag],
		lag_meanings[choice->lag]);
	if (choice->kind == LAGS_SOUND && overview->lag[LAGS_BENT][choice->lag].count)
		fputs(". Those that a wrong clock bent have their own chart", page->out);
	fputs("</small> ", page->out);
	if (choice->kind == LAGS_BENT)
		print_wrong_clocks(page);
	chart_plot(&chart);
	print_table(page, choice);
	chart_end(&chart);
}

static bool is_measured(const struct overview *overview, enum lag lag)
{
	return overview->lag[LAGS_SOUND][lag].count || overview->lag[LAGS_BENT][lag].count;
}

static void print_unmeasured(const struct html_page *page)
{
	for (size_t lag = 0; lag < LAG_COUNT; lag++)
		if (!is_measured(page->overview, lag))
			fprintf(page->out,
				"<p class=\"note\"><b>%s</b>, %s, was not measured.</p>\n",
				lag_names[lag], lag_meanings[lag]);
}

static void print_key(const struct html_page *page)
{
	FILE *out = page->out;

	fputs(" There is a point for every ", out);
	html_print_length(out, page->overview->bars.periods.length_us);
	fputs(page->overview->places.host_count > 1 ? ", of all hosts together" : "", out);
	for (size_t i = 0; i < ARRAY_SIZE(percents); i++)
		fprintf(out,
			"%s %d%% %swithin <span class=\"whole\"><i class=\"key p%d\"></i>p%d</span>",
			i ? "," : ".", percents[i], i ? "" : "of callbacks were ", percents[i],
			percents[i]);
	fputs(". ", out);
	axes_print_zone(page);
}

void html_print_lags(const struct html_page *page)
{
	const struct overview *overview = page->overview;
	FILE *out = page->out;
	bool has_charts = false;

	for (size_t lag = 0; lag < LAG_COUNT; lag++)
		has_charts |= is_measured(overview, lag);
	fputs("<section id=\"lags\"><h2>Lags</h2>\n<p class=\"note\">A lag is the time between two "
	      "moments in a payment's journey.",
	      out);
	if (has_charts)
		print_key(page);
	fputs("</p>\n<div class=\"grid\">\n", out);
	for (size_t kind = 0; kind < LAG_KIND_COUNT; kind++)
		for (size_t lag = 0; lag < LAG_COUNT; lag++)
			if (overview->lag[kind][lag].count)
				print_chart(page, &(struct lag_choice){kind, lag});
	fputs("</div>\n", out);
	print_unmeasured(page);
	fputs("</section>\n", out);
}
