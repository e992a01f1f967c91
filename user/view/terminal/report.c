#include "view/terminal/report.h"

#include <string.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "record/names.h"

#define KEY_WIDTH_MAX 48
#define HOUR_WIDTH 16 /* "2026-03-01T09:00" */
#define BAR "##############################"

static int64_t p95(const struct percentiles *set)
{
	return percentiles_at(set, 95);
}

/* Compares sums rather than percentiles, so that one slow sample of a rare segment cannot win. */
static int heaviest_segment(const struct group *group)
{
	int heaviest = 0;

	for (int i = 1; i < SEGMENT_COUNT; i++)
		if (group->segments[i].sum > group->segments[heaviest].sum)
			heaviest = i;
	return heaviest;
}

static const char *shown_key(const struct group *group)
{
	return *group->key ? group->key : "(none)";
}

static void print_set(FILE *out, const char *name, const struct percentiles *set)
{
	fprintf(out, "  %-13s %9llu", name, (unsigned long long)set->count);
	for (size_t i = 0; i < GROUP_RANK_COUNT; i++)
		fprintf(out, " %8s", TEXT_DURATION(percentiles_at(set, group_ranks[i].percent)));
}

static void print_heading(FILE *out, const char *name, const char *tail)
{
	const struct palette *palette = text_palette(out);

	fprintf(out, "  %s%-13s %9s", palette->dim, name, "count");
	for (size_t i = 0; i < GROUP_RANK_COUNT; i++)
		fprintf(out, " %8s", group_ranks[i].name);
	fprintf(out, "%s%s\n", tail, palette->reset);
}

static void print_waits(FILE *out, const struct wait_rows *waits)
{
	if (waits->first)
		print_heading(out, "app's wait", "  for");
	for (const struct wait_row *row = waits->first; row; row = row->next) {
		print_set(out, holdup_names[row->holdup], &row->times);
		fprintf(out, "  %s%s\n", *row->name ? TEXT_SAFE(row->name) : "-",
			row->evidence == EVIDENCE_INFERRED ? " (inferred)" : "");
	}
}

static void print_table(FILE *out, const struct groups *groups, const struct group *group)
{
	const struct palette *palette = text_palette(out);
	double sum = 0;
	bool has_lags = false;

	fputs(palette->bold, out);
	if (groups->by != BY_NOTHING)
		fprintf(out, "%s: ", TEXT_SAFE(shown_key(group)));
	fprintf(out, "%lld callback%s%s\n", (long long)group->count, group->count == 1 ? "" : "s",
		palette->reset);
	print_heading(out, "segment", "  share of the time");
	for (int i = 0; i < SEGMENT_COUNT; i++)
		sum += group->segments[i].sum;
	for (int i = 0; i < SEGMENT_COUNT; i++) {
		double share = sum > 0 ? group->segments[i].sum / sum : 0;
		int bar = (int)(share * (sizeof(BAR) - 1) + 0.5);

		if (!group->segments[i].count)
			continue;
		print_set(out, segment_names[i], &group->segments[i]);
		fprintf(out, "  %3.0f%%%s%s%.*s%s\n", share * 100, bar ? " " : "", palette->cyan,
			bar, BAR, palette->reset);
	}
	print_set(out, "total", &group->total);
	fputc('\n', out);
	for (int i = 0; i < LAG_COUNT; i++) {
		if (!group->lags[i].count)
			continue;
		if (!has_lags)
			print_heading(out, "lag", "");
		has_lags = true;
		print_set(out, lag_names[i], &group->lags[i]);
		fputc('\n', out);
	}
	print_waits(out, &group->waits);
}

static int key_width(const struct groups *groups)
{
	int width = (int)strlen("provider");

	if (groups->by == BY_HOUR)
		return HOUR_WIDTH;
	for (const struct group *group = groups->all; group; group = group->hh.next)
		if (text_width(group->key) > width)
			width = text_width(group->key);
	return width < KEY_WIDTH_MAX ? width : KEY_WIDTH_MAX;
}

static void print_row_heading(FILE *out, const struct groups *groups, const char *offset, int width)
{
	const struct palette *palette = text_palette(out);

	fprintf(out, "%s%*s %s  %s %s\n", palette->dim, width + 8, "", "---- total ----",
		"- most time, p95 --", "--------------- lag, p95 ---------------");
	fprintf(out, "%s %-*s%7s %7s %7s  %19s", groupings[groups->by].name,
		width - (int)strlen(groupings[groups->by].name), offset, "count", "p50", "p99", "");
	for (int i = 0; i < LAG_COUNT; i++)
		fprintf(out, "%*s", i == LAG_DELIVERY ? 9 : 8, lag_names[i]);
	fprintf(out, "%s\n", palette->reset);
}

static void print_row(FILE *out, const struct groups *groups, const struct group *group, int width)
{
	int heaviest = heaviest_segment(group);
	const struct percentiles *segment = &group->segments[heaviest];

	if (groups->by == BY_HOUR)
		fprintf(out, "%.10s %.5s", group->key, group->key + 11);
	else
		fputs(TEXT_COLUMN(shown_key(group), width), out);
	fprintf(out, " %7lld %7s %7s  %-12s%7s", (long long)group->count,
		TEXT_DURATION(percentiles_at(&group->total, 50)),
		TEXT_DURATION(percentiles_at(&group->total, 99)),
		segment->count ? segment_names[heaviest] : "", TEXT_DURATION(p95(segment)));
	for (int i = 0; i < LAG_COUNT; i++)
		fprintf(out, " %*s", i == LAG_DELIVERY ? 8 : 7,
			TEXT_DURATION(p95(&group->lags[i])));
	fputc('\n', out);
}

void report_print(void *context, const struct groups *groups)
{
	struct report_view *view = context;
	int width = key_width(groups);

	for (const struct group *group = groups->all; group; group = group->hh.next) {
		if (view->full || groups->by == BY_NOTHING) {
			fputs(view->started ? "\n" : "", view->out);
			print_table(view->out, groups, group);
		} else {
			/* The heading names the hours' offset, so it comes again when that changes.
			 */
			const char *offset =
				groups->by == BY_HOUR ? group->key + TIMESTAMP_LENGTH - 6 : "";

			if (!view->started || strcmp(offset, view->offset) != 0)
				print_row_heading(view->out, groups, offset, width);
			snprintf(view->offset, sizeof(view->offset), "%s", offset);
			print_row(view->out, groups, group, width);
		}
		view->started = true;
	}
}

void report_finish(const struct report_view *view, const struct report_scope *scope)
{
	const char *note = REPORT_SCOPE_NOTE(scope);

	if (*note)
		fprintf(view->out, "%s%s\n", view->started ? "\n" : "", note);
}
