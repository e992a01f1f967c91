#include "view/html/page.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/calendar.h"
#include "base/text.h"
#include "base/time.h"
#include "record/names.h"
#include "view/html/chart.h"
#include "view/html/style.h"
#include "view/html/verdict.h"
#include "view/html/worst.h"

static const char *const lag_meanings[] = {
	[LAG_UPSTREAM] = "paid to first sent",	    [LAG_EDGE] = "first sent to read here",
	[LAG_APP] = "read here to app entry",	    [LAG_HANDLE] = "app entry to handled",
	[LAG_DELIVERY] = "paid to first byte here",
};
ARRAY_COVERS(lag_meanings, LAG_COUNT);

static const int percents[] = {50, 95, 99};

static void print_duration_cell(FILE *out, int64_t duration_us)
{
	fprintf(out, "<td>%s</td>", TEXT_DURATION(duration_us));
}

static void print_percentile_cells(FILE *out, const struct percentiles *set)
{
	for (size_t i = 0; i < ARRAY_SIZE(percents); i++)
		print_duration_cell(out, percentiles_at(set, percents[i]));
}

static void print_step(FILE *out, int64_t step_us)
{
	static const struct {
		const char *name;
		int64_t us;
	} units[] = {
		{"day", DAY_US}, {"hour", HOUR_US}, {"minute", MINUTE_US}, {"second", SECOND_US}};
	size_t i = 0;

	while (i < ARRAY_SIZE(units) - 1 && step_us < units[i].us)
		i++;
	if (step_us == units[i].us)
		fputs(units[i].name, out);
	else
		fprintf(out, "%lld %ss", (long long)(step_us / units[i].us), units[i].name);
}

static void print_segment_name(FILE *out, size_t segment)
{
	fprintf(out, "<i class=\"key s%zu\"></i>%s", segment, segment_names[segment]);
}

static void print_segment_row(FILE *out, const struct percentiles *set)
{
	fprintf(out, "</td><td>%llu</td>", (unsigned long long)set->count);
	print_percentile_cells(out, set);
	print_duration_cell(out, percentiles_at(set, 100));
	fputs("</tr>\n", out);
}

static void print_segments(const struct html_page *page)
{
	const struct overview *overview = page->overview;
	double total_us = fmax(overview_total_us(&overview->sums), 1);
	FILE *out = page->out;

	fputs("<section id=\"segments\"><h2>Where the time went <small>mean of each segment, every ",
	      out);
	print_step(out, overview->step_us);
	fputs("</small></h2>\n<div class=\"scroll\">", out);
	html_print_segment_chart(page);
	fputs("</div><p class=\"keys\">", out);
	for (size_t i = 0; i < SEGMENT_COUNT; i++) {
		double percent = 100 * overview->sums.segment_us[i] / total_us;

		if (!overview->segment[i].count)
			continue;
		fputs("<span>", out);
		print_segment_name(out, i);
		if (percent >= 1)
			fprintf(out, " <b>%.0f%%</b>", percent);
		fputs("</span>", out);
	}
	fputs("</p>\n<details><summary>Percentiles of each segment</summary><div class=\"scroll\">"
	      "<table><tr><th>Segment</th><th>Callbacks</th><th>p50</th><th>p95</th><th>p99</th>"
	      "<th>max</th></tr>\n",
	      out);
	for (size_t i = 0; i < SEGMENT_COUNT; i++) {
		if (!overview->segment[i].count)
			continue;
		fputs("<tr><td>", out);
		print_segment_name(out, i);
		print_segment_row(out, &overview->segment[i]);
	}
	fputs("<tr><td><b>total</b>", out);
	print_segment_row(out, &overview->total);
	fputs("</table></div></details></section>\n", out);
}

static void print_waits(const struct html_page *page)
{
	FILE *out = page->out;

	if (!page->overview->waits.first)
		return;
	fputs("<section id=\"waits\"><h2>What the app waited for</h2><div class=\"scroll\"><table>\n"
	      "<tr><th>Wait</th><th class=\"left\">For</th><th>Callbacks</th><th>p50</th>"
	      "<th>p95</th><th>p99</th><th>max</th></tr>\n",
	      out);
	for (const struct wait_row *row = page->overview->waits.first; row; row = row->next) {
		fprintf(out, "<tr><td>%s</td><td class=\"left\">", holdup_names[row->holdup]);
		html_print_text(out, *row->name ? row->name : "-");
		if (row->evidence == EVIDENCE_INFERRED)
			fputs(" <small>inferred from timing</small>", out);
		print_segment_row(out, &row->times);
	}
	fputs("</table></div></section>\n", out);
}

/* Prints one row for step `first` and the later steps of its hour. Returns the next step. */
static size_t print_hour(const struct html_page *page, size_t first)
{
	const struct overview *overview = page->overview;
	int64_t offset_us = zone_offset_s(page->zone, overview->first_at) * SECOND_US;
	int64_t at = overview->start_at + (int64_t)first * overview->step_us;
	int64_t hour_at = calendar_floor(at + offset_us, HOUR_US) - offset_us;
	uint64_t callbacks = 0;
	size_t end = first;

	for (; end < overview->step_count && at < hour_at + HOUR_US; at += overview->step_us)
		callbacks += overview->steps[end++].sums.callbacks;
	if (!callbacks)
		return end;
	fputs("<tr><td>", page->out);
	html_print_time(page, hour_at, HTML_YEAR, HTML_MINUTE_END);
	fprintf(page->out, "</td><td>%llu</td>", (unsigned long long)callbacks);
	for (size_t lag = 0; lag < LAG_COUNT; lag++) {
		struct percentiles set = {0};

		if (!overview->lag[lag].count)
			continue;
		for (size_t i = first; i < end; i++)
			percentiles_merge(&set, &overview->steps[i].lag[lag]);
		print_percentile_cells(page->out, &set);
		percentiles_free(&set);
	}
	fputs("</tr>\n", page->out);
	return end;
}

static void print_hours(const struct html_page *page)
{
	const struct overview *overview = page->overview;
	FILE *out = page->out;

	fputs("<details><summary>Percentiles of each lag, every ", out);
	print_step(out, overview->step_us > HOUR_US ? overview->step_us : HOUR_US);
	fputs("</summary><div class=\"scroll\"><table><tr><th>From</th><th>Callbacks</th>", out);
	for (size_t lag = 0; lag < LAG_COUNT; lag++)
		if (overview->lag[lag].count)
			fprintf(out, "<th>%s p50</th><th>p95</th><th>p99</th>", lag_names[lag]);
	fputs("</tr>\n", out);
	for (size_t step = 0; step < overview->step_count;)
		step = print_hour(page, step);
	fputs("</table></div></details>\n", out);
}

static void print_lags(const struct html_page *page)
{
	const char *before = "<p class=\"note\">Not measured, for want of a stamp: ";
	FILE *out = page->out;

	fputs("<section id=\"lags\"><h2>Lags <small class=\"keys\">", out);
	for (size_t i = 0; i < ARRAY_SIZE(percents); i++)
		fprintf(out, "<span><i class=\"key p%d\"></i>p%d</span>", percents[i], percents[i]);
	fputs("every ", out);
	print_step(out, page->overview->step_us);
	fputs("</small></h2>\n<div class=\"grid\">\n", out);
	for (size_t lag = 0; lag < LAG_COUNT; lag++) {
		if (!page->overview->lag[lag].count)
			continue;
		fprintf(out, "<div><h3>%s <small>%s</small></h3>\n", lag_names[lag],
			lag_meanings[lag]);
		html_print_lag_chart(page, lag);
		fputs("</div>\n", out);
	}
	fputs("</div>\n", out);
	for (size_t lag = 0; lag < LAG_COUNT; lag++) {
		if (page->overview->lag[lag].count)
			continue;
		fprintf(out, "%s%s", before, lag_names[lag]);
		before = ", ";
	}
	if (*before == ',')
		fputs(".</p>\n", out);
	print_hours(page);
	fputs("</section>\n", out);
}

static void print_host_bar(FILE *out, const struct overview_sums *sums, double scale_us)
{
	double start = 0;

	fputs("<td style=\"width:28%\"><div class=\"track\">", out);
	for (size_t i = 0; i < SEGMENT_COUNT; i++) {
		double mean_us = sums->segment_us[i] / sums->callbacks;
		double width = 100 * mean_us / scale_us;

		if (width >= 0.1)
			fprintf(out,
				"<i class=\"s%zu\" title=\"%s %s\" "
				"style=\"left:%.2f%%;width:%.2f%%\"></i>",
				i, segment_names[i], TEXT_DURATION(mean_us), start, width);
		start += width;
	}
	fputs("</div></td>", out);
}

/* The class that colours a clock's state. */
static const char *clock_tone(enum clock_state state)
{
	if (state == CLOCK_STATE_DRIFTED)
		return "bad";
	if (state == CLOCK_STATE_UNSYNCED || state == CLOCK_STATE_STALE)
		return "warn";
	return state == CLOCK_STATE_OK ? "good" : "";
}

static void print_host_clock(FILE *out, const struct diagnosis *diagnosis, const char *host)
{
	struct host_clock clock;

	for (size_t i = 0; i < diagnosis_host_count(diagnosis); i++) {
		diagnosis_host_clock(diagnosis, i, &clock);
		if (strcmp(clock.host, host) != 0)
			continue;
		fprintf(out, "<td class=\"left %s\">%s</td><td>%s", clock_tone(clock.state),
			clock.state ? clock_state_names[clock.state] : "-",
			TEXT_DURATION(clock.offset_us));
		if (clock.offset_source)
			fprintf(out, " <small>by %s</small>", clock.offset_source);
		fprintf(out, "</td><td>%s</td><td>%lld</td>", TEXT_DURATION(clock.min_lag_us),
			(long long)clock.steps);
		return;
	}
	fputs("<td class=\"left\">-</td><td>-</td><td>-</td><td>-</td>", out);
}

static void print_hosts(const struct html_page *page)
{
	const struct overview *overview = page->overview;
	const struct overview_host *host, *end = overview->hosts + overview->host_count;
	FILE *out = page->out;
	double scale_us = 1;

	for (host = overview->hosts; host < end; host++)
		scale_us = fmax(scale_us, overview_total_us(&host->sums) / host->sums.callbacks);
	fputs("<section id=\"hosts\"><h2>Hosts</h2><div class=\"scroll\"><table>\n"
	      "<tr><th>Host</th><th>Callbacks</th><th>Failed</th><th>p50</th><th>p95</th>"
	      "<th>p99</th><th class=\"left\">Mean segments</th><th class=\"left\">Clock</th>"
	      "<th title=\"Negative when this clock is slow\">Offset</th>"
	      "<th title=\"Arrival minus the sender's timestamp\">Least lag</th>"
	      "<th title=\"Jumps of the clock\">Steps</th></tr>\n",
	      out);
	for (host = overview->hosts; host < end; host++) {
		fputs("<tr><td>", out);
		html_print_text(out, host->name);
		fprintf(out, "</td><td>%llu</td><td>%llu</td>",
			(unsigned long long)host->sums.callbacks, (unsigned long long)host->failed);
		print_percentile_cells(out, &host->total);
		print_host_bar(out, &host->sums, scale_us);
		print_host_clock(out, overview->diagnosis, host->name);
		fputs("</tr>\n", out);
	}
	fputs("</table></div>\n", out);
	if (overview->hosts_left_out)
		fprintf(out, "<p class=\"note\">Only the first %d hosts are listed.</p>\n",
			OVERVIEW_HOSTS_MAX);
	fputs("</section>\n", out);
}

void html_print_page(const struct html_page *page)
{
	const struct overview *overview = page->overview;
	FILE *out = page->out;

	fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" "
	      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
	      out);
	html_print_title(page);
	html_print_style(out);
	fputs("</head><body>\n", out);
	html_print_verdict(page);
	if (overview->sums.callbacks) {
		print_segments(page);
		print_waits(page);
		print_lags(page);
		print_hosts(page);
		html_print_worst(page);
	}
	fputs("<footer>hooklag " HOOKLAG_VERSION "</footer>\n</body></html>\n", out);
}
