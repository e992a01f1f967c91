#include "view/html/axes.h"

#include <ctype.h>
#include <math.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/calendar.h"
#include "base/text.h"
#include "base/time.h"
#include "base/timestamp.h"

#define VALUE_TICKS 4
#define NARROW_TICKS 4.2
#define WIDE_TICKS 9
#define CHANGES_NAMED_MAX 2
#define BARS_MIN 12 /* fewer are not stretched to fill the plot */

/* Rounds up to a duration that suits a tick, such as 20 ms, 15 s or 6 h. */
static int64_t round_duration_us(double at_least_us)
{
	static const int digits[] = {1, 2, 5};

	for (int64_t power = 10; power < SECOND_US; power *= 10)
		for (size_t i = 0; i < ARRAY_SIZE(digits); i++)
			if (digits[i] * power >= at_least_us)
				return digits[i] * power;
	return period_round_length_us(at_least_us);
}

struct axes axes_fit(const struct html_page *page, double low_us, double high_us)
{
	const struct periods *bars = &page->overview->bars.periods;
	int64_t margin_us = MAX(BARS_MIN - (int64_t)bars->count, 0) / 2 * bars->length_us;
	struct axes axes = {.page = page,
			    .from_at = bars->edges_at[0] - margin_us,
			    .to_at = bars->edges_at[bars->count] + margin_us};

	low_us = fmin(low_us, 0);
	high_us = fmax(high_us, 0);
	axes.tick_us = round_duration_us((high_us - low_us) / VALUE_TICKS);
	axes.low_us = floor(low_us / axes.tick_us) * axes.tick_us;
	axes.high_us =
		fmax(ceil(high_us / axes.tick_us) * axes.tick_us, axes.low_us + axes.tick_us);
	return axes;
}

double axes_x(const struct axes *axes, int64_t at)
{
	return 100.0 * (at - axes->from_at) / (axes->to_at - axes->from_at);
}

double axes_y(const struct axes *axes, double value_us)
{
	return 100 * (axes->high_us - value_us) / (axes->high_us - axes->low_us);
}

/* The first change of the zone's offset after `from_at` that the bars reach, or NUMBER_NULL. */
static int64_t find_change_at(const struct html_page *page, int64_t from_at)
{
	const struct periods *bars = &page->overview->bars.periods;
	int offset_s = zone_offset_s(page->zone, from_at);

	for (size_t i = periods_find(bars, from_at) + 1; i <= bars->count; i++)
		if (zone_offset_s(page->zone, bars->edges_at[i] - 1) != offset_s)
			return period_find_change_at(page->zone, from_at, bars->edges_at[i] - 1);
	return NUMBER_NULL;
}

static bool has_one_offset(const struct html_page *page)
{
	return find_change_at(page, page->overview->bars.periods.edges_at[0]) == NUMBER_NULL;
}

void axes_print_zone(const struct html_page *page)
{
	int64_t at = page->overview->bars.periods.edges_at[0];

	fprintf(page->out, "Times are in %s",
		TIMESTAMP_PLAIN(at, page->zone) + TIMESTAMP_PLAIN_ZONE);
	for (int i = 0; (at = find_change_at(page, at)) != NUMBER_NULL; i++) {
		if (i == CHANGES_NAMED_MAX) {
			fputs(", and so on", page->out);
			break;
		}
		fprintf(page->out, ", then in %s from ",
			TIMESTAMP_PLAIN(at, page->zone) + TIMESTAMP_PLAIN_ZONE);
		html_print_time(page, at, HTML_YEAR, HTML_MINUTE_END);
	}
	fputs(".", page->out);
}

static void print_values(const struct axes *axes)
{
	long high = lround(axes->high_us / axes->tick_us);

	for (long i = lround(axes->low_us / axes->tick_us); i <= high; i++)
		fprintf(axes->page->out,
			"<div class=\"level%s\" style=\"top:%.1f%%\"><span>%s</span></div>",
			i ? "" : " zero", axes_y(axes, i * axes->tick_us),
			i ? TEXT_DURATION(i * axes->tick_us) : "0");
}

static int64_t local_day(const struct zone *zone, int64_t at)
{
	return calendar_floor(at + zone_offset_s(zone, at) * SECOND_US, DAY_US) / DAY_US;
}

/* The date, the year and the offset are given where they differ from the label before, if any. */
static void print_time(const struct html_page *page, int64_t at, int64_t before_at, int64_t tick_us)
{
	const struct zone *zone = page->zone;
	bool is_first = before_at == NUMBER_NULL;
	struct date date = calendar_date(local_day(zone, at));
	const char *month = calendar_months[date.month - 1];

	if (tick_us < DAY_US) {
		html_print_time(page, at, HTML_HOUR,
				tick_us < MINUTE_US ? HTML_SECOND_END : HTML_MINUTE_END);
		fputs("\n", page->out);
	}
	if (is_first || local_day(zone, at) != local_day(zone, before_at))
		fprintf(page->out, "%d %c%.2s\n", date.day, toupper(*month), month + 1);
	if (tick_us >= DAY_US &&
	    (is_first || date.year != calendar_date(local_day(zone, before_at)).year))
		fprintf(page->out, "%d\n", date.year);
	if (!has_one_offset(page) &&
	    (is_first || zone_offset_s(zone, at) != zone_offset_s(zone, before_at)))
		html_print_time(page, at, HTML_OFFSET, HTML_OFFSET_END);
}

static void print_times(const struct axes *axes, const char *class, double ticks)
{
	const struct html_page *page = axes->page;
	int64_t span_us = axes->to_at - axes->from_at, before_at = NUMBER_NULL;
	int64_t tick_us = period_round_length_us(span_us / ticks);
	/* A label is centred on its tick, so the last needs room on its right. */
	int64_t last_at = axes->to_at - span_us / ticks / 3;

	fprintf(page->out, "<div class=\"times%s%s\">", class, has_one_offset(page) ? "" : " tall");
	for (int64_t at = period_end_at(page->zone, axes->from_at - 1, tick_us); at <= last_at;
	     at = period_end_at(page->zone, at, tick_us)) {
		/* A change of the clocks can bring two ticks too close for their labels. */
		if (before_at != NUMBER_NULL && at - before_at < 0.8 * span_us / ticks)
			continue;
		fprintf(page->out, "<span style=\"left:%.2f%%\">", axes_x(axes, at));
		print_time(page, at, before_at, tick_us);
		fputs("</span>", page->out);
		before_at = at;
	}
	fputs("</div>\n", page->out);
}

void axes_print(const struct axes *axes, bool is_wide)
{
	fputs("<div class=\"levels\">", axes->page->out);
	print_values(axes);
	fputs("</div>\n", axes->page->out);
	print_times(axes, is_wide ? " sparse" : "", NARROW_TICKS);
	if (is_wide)
		print_times(axes, " dense", WIDE_TICKS);
}
