#include "view/html/hosts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "record/names.h"

#define ROWS_OPEN 10
#define SEGMENTS_NAMED 3

struct host_table {
	const char *heads;
	bool is_of_clocks; /* so a container has no row, and no wrong clock is folded */
	void (*print_cells)(const struct html_page *page, const struct place *place);
};

static bool is_folded(const struct host_table *table, const struct place *place, size_t index)
{
	return index >= ROWS_OPEN && !place->is_named &&
	       !(table->is_of_clocks && place_bends_lags(place));
}

static void print_rows(const struct html_page *page, const struct host_table *table, bool folded)
{
	const struct places *places = &page->overview->places;
	FILE *out = page->out;

	fprintf(out, "<table><thead><tr>%s</tr></thead>\n", table->heads);
	for (size_t i = 0; i < places->count; i++) {
		const struct place *place = places->all[i];

		if (is_folded(table, place, i) != folded ||
		    (table->is_of_clocks && *place->container.name))
			continue;
		fputs("<tr><td><b>", out);
		html_print_place(out, place);
		fputs("</b> ", out);
		table->print_cells(page, place);
		fputs("</tr>\n", out);
	}
	fputs("</table>\n", out);
}

static void print_table(const struct html_page *page, const struct host_table *table)
{
	const struct places *places = &page->overview->places;
	size_t folded = 0;

	for (size_t i = 0; i < places->count; i++)
		folded += is_folded(table, places->all[i], i);
	print_rows(page, table, false);
	if (!folded)
		return;
	fprintf(page->out, "<details><summary>%s</summary>", TEXT_COUNT(folded, "more host"));
	print_rows(page, table, true);
	fputs("</details>\n", page->out);
}

static void print_bar(const struct html_page *page, const struct sums *sums)
{
	const struct places *places = &page->overview->places;
	double scale_us = 1, start = 0;

	for (size_t i = 0; i < places->count; i++)
		scale_us = fmax(scale_us, sums_mean_total_us(&places->all[i]->sums));
	fputs("<div class=\"track\">", page->out);
	for (size_t i = 0; i < SEGMENT_COUNT; i++) {
		double width = 100 * sums_mean_us(sums, i) / scale_us;

		if (width >= 0.3)
			fprintf(page->out,
				"<i class=\"s%zu\" style=\"left:%.1f%%;width:%.1f%%\"></i>", i,
				start, width);
		start += width;
	}
	fprintf(page->out, "</div><span><b>%s</b></span> ",
		TEXT_DURATION(sums_mean_total_us(sums)));
	html_print_means(page->out, sums, SEGMENTS_NAMED);
}

static void print_callback_cells(const struct html_page *page, const struct place *place)
{
	FILE *out = page->out;

	for (size_t i = 0; i < page->overview->story->part_count; i++)
		if (place->parts >> i & 1)
			fprintf(out, "<small class=\"tag bad\">finding %zu</small> ", i + 1);
	if (place_bends_lags(place))
		fprintf(out, "<small class=\"tag warn\">wrong %s</small>",
			place->clock.state == CLOCK_STATE_DRIFTED ? "clock" : "zone");
	fprintf(out, "</td><td>%llu</td><td%s>%llu</td><td>%s</td><td>%s</td><td>%s</td>",
		(unsigned long long)place->sums.callbacks,
		place->sums.failed ? " class=\"bad\"" : "", (unsigned long long)place->sums.failed,
		TEXT_DURATION(percentiles_at(&place->total, 50)),
		TEXT_DURATION(percentiles_at(&place->total, 95)),
		TEXT_DURATION(percentiles_at(&place->total, 99)));
	fputs("<td class=\"rest keys\">", out);
	if (place->sums.callbacks)
		print_bar(page, &place->sums);
	fputs("</td>", out);
}

void html_print_hosts(const struct html_page *page)
{
	static const struct host_table table = {
		.heads = "<th>Host</th><th>Callbacks</th><th>Failed</th><th>p50</th><th>p95</th>"
			 "<th>p99</th><th class=\"rest\">Mean time, and its largest segments</th>",
		.print_cells = print_callback_cells};
	const struct places *places = &page->overview->places;
	FILE *out = page->out;
	bool has_tiers = false;

	for (size_t i = 0; i < places->count; i++)
		has_tiers |= places->all[i]->passed_on > 0;
	fputs("<section id=\"hosts\"><h2>Hosts</h2>\n<p class=\"note\">Half of a host's callbacks "
	      "ended within p50, 95% within p95, and 99% within p99.",
	      out);
	if (places->count > 1)
		fputs(" Those that a finding names come first, then the slowest.", out);
	if (has_tiers)
		fputs(" A callback that one host passed to another counts on both, with its whole "
		      "time.",
		      out);
	if (places->left_out)
		fprintf(out, " Only %d hosts are listed, among them all that a finding names.",
			PLACES_HOSTS_MAX);
	fputs("</p>\n", out);
	print_table(page, &table);
	fputs("</section>\n", out);
}

void html_print_clock_fault(FILE *out, const struct host_clock *clock)
{
	bool has_drifted = clock->state == CLOCK_STATE_DRIFTED;

	if (has_drifted && !clock->offset_source)
		fputs("the clock was wrong", out);
	else if (has_drifted && !strcmp(clock->offset_source, "step"))
		fprintf(out, "the clock jumped %s by %s", clock->offset_us < 0 ? "back" : "forward",
			TEXT_DURATION(llabs(clock->offset_us)));
	else if (has_drifted)
		fprintf(out, "the clock was %s %s", TEXT_DURATION(llabs(clock->offset_us)),
			clock->offset_us < 0 ? "slow" : "fast");
	if (clock->zone_offset_us != NUMBER_NULL)
		fprintf(out, "%sa sender's times were %s off, as in another time zone",
			has_drifted ? ", and " : "", TEXT_DURATION(llabs(clock->zone_offset_us)));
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

static void print_clock_cells(const struct html_page *page, const struct place *place)
{
	const struct host_clock *clock = &place->clock;
	bool is_bent = place_bends_lags(place);
	FILE *out = page->out;

	if (!place->has_clock) {
		fputs("</td><td>-</td><td>-</td><td>-</td><td>-</td><td class=\"rest\"></td>", out);
		return;
	}
	fprintf(out, "</td><td class=\"%s\">%s</td><td>%s", clock_tone(clock->state),
		clock->state ? clock_state_names[clock->state] : "-",
		TEXT_DURATION(clock->offset_us));
	if (clock->offset_source)
		fprintf(out, " <small>by %s</small>", clock->offset_source);
	fprintf(out, "</td><td%s>%s</td><td>%lld</td><td class=\"rest warn\">",
		is_bent ? " class=\"warn\"" : "", TEXT_DURATION(clock->min_lag_us),
		(long long)clock->steps);
	if (is_bent) {
		fputs("Its lags are bent: ", out);
		html_print_clock_fault(out, clock);
		fputs(".", out);
	}
	fputs("</td>", out);
}

void html_print_clocks(const struct html_page *page)
{
	static const struct host_table table = {
		.heads =
			"<th>Host</th><th>Clock</th><th>Offset</th><th>Least lag</th><th>Steps</th>"
			"<th class=\"rest\"></th>",
		.is_of_clocks = true,
		.print_cells = print_clock_cells};

	fputs("<section id=\"host-clocks\"><h2>Clocks</h2>\n<p class=\"note\">A wrong clock makes "
	      "payments look late or early, but changes no segment. <b>Offset</b> is how far a clock "
	      "is out, negative when it is slow. <b>Least lag</b> is the shortest time from a "
	      "sender's own timestamp to arrival; it should be small, and alike on every host. "
	      "<b>Steps</b> counts the times that the clock jumped.</p>\n",
	      page->out);
	print_table(page, &table);
	fputs("</section>\n", page->out);
}
