#include "view/terminal/waterfall.h"

#include "base/timestamp.h"
#include "diagnose/deadlines.h"
#include "record/attempt.h"
#include "record/container.h"
#include "record/holdups.h"
#include "record/judge.h"
#include "record/names.h"

struct span waterfall_widest(const struct callback *callback)
{
	struct span spans[SEGMENT_COUNT], widest = {.duration_us = NUMBER_NULL};

	for (size_t i = 0, count = spans_lay_out(callback, spans); i < count; i++)
		if (spans[i].duration_us > widest.duration_us)
			widest = spans[i];
	return widest;
}

void waterfall_print_moment(const struct waterfall *waterfall, const char *name, int64_t at,
			    int64_t origin_at, const char *origin)
{
	if (at == NUMBER_NULL)
		return;
	fprintf(waterfall->out, "%-11s %s  %s %s %s\n", name, TIMESTAMP(at, waterfall->zone),
		TEXT_DURATION(at < origin_at ? origin_at - at : at - origin_at),
		at < origin_at ? "before" : "after", origin);
}

static int column_of(const struct waterfall *waterfall, int64_t offset_us)
{
	double column =
		(double)offset_us / (double)waterfall->longest_us * waterfall->bar_width + 0.5;

	return column < 0 ? 0 : column > waterfall->bar_width ? waterfall->bar_width : (int)column;
}

static void print_spans(const struct waterfall *waterfall, const struct callback *callback)
{
	struct span spans[SEGMENT_COUNT], widest = waterfall_widest(callback);

	for (size_t i = 0, count = spans_lay_out(callback, spans); i < count; i++) {
		int from = column_of(waterfall, spans[i].start_us);
		int to = column_of(waterfall, spans[i].start_us + spans[i].duration_us);

		fprintf(waterfall->out, "  %-13s %7s  %*s%s", segment_names[spans[i].segment],
			TEXT_DURATION(spans[i].duration_us), from, "",
			spans[i].segment == widest.segment ? waterfall->palette->yellow
							   : waterfall->palette->cyan);
		fputc(to > from ? '#' : '|', waterfall->out);
		while (++from < to)
			fputc('#', waterfall->out);
		fprintf(waterfall->out, "%s\n", waterfall->palette->reset);
	}
}

static void print_inside(const struct waterfall *waterfall, const struct callback *callback)
{
	if (callback->handler_us[HANDLER_CPU] != NUMBER_NULL) {
		fputs("  in the handler:", waterfall->out);
		for (int i = 0; i < HANDLER_PART_COUNT; i++)
			fprintf(waterfall->out, "%s %s %s", i ? "," : "", handler_part_names[i],
				TEXT_DURATION(callback->handler_us[i]));
		fputc('\n', waterfall->out);
	}
	for (int i = 0; i < HOLDUP_COUNT; i++) {
		char text[HOLDUP_TEXT_SIZE];

		if (holdups_us(callback, i) > 0)
			fprintf(waterfall->out, "  %s\n",
				TEXT_SAFE(holdups_describe(callback, i, text)));
	}
	if (callback->opaque == TRUTH_TRUE)
		fputs("  timed from encrypted records, which hide its path and status\n",
		      waterfall->out);
	if (*callback->held_by && callback->held_us <= 0)
		fprintf(waterfall->out, "  the workers were busy with %s\n",
			TEXT_SAFE(callback->held_by));
	if (callback->link == LINK_AMBIGUOUS)
		fputs("  the app's side could not be told from that of an identical request\n",
		      waterfall->out);
	for (unsigned i = 0; i < callback->hop_count; i++) {
		const struct hop *hop = &callback->hops[i];
		char label[CONTAINER_LABEL_SIZE];

		fprintf(waterfall->out, "%s%s", i ? " > " : "  via ",
			TEXT_SAFE(*hop->name ? hop->name : hop->address));
		if (hop->pid != NUMBER_NULL)
			fprintf(waterfall->out, "[%lld]", (long long)hop->pid);
		if (*container_label(&hop->container, label))
			fprintf(waterfall->out, " in %s", TEXT_SAFE(label));
		if (*hop->on_host)
			fprintf(waterfall->out, " on %s", TEXT_SAFE(hop->on_host));
		if (hop->opaque == TRUTH_TRUE)
			fputs(" (timed, not read)", waterfall->out);
		if (hop->result > HOP_ANSWERED)
			fprintf(waterfall->out, " (%s)", hop_result_names[hop->result]);
		fputs(i + 1 == callback->hop_count ? "\n" : "", waterfall->out);
	}
}

static void print_deadline(const struct waterfall *waterfall, const struct callback *callback)
{
	static const char *const phrases[DEADLINE_COUNT] = {
		[DEADLINE_NEAR] = "the answer came close to",
		[DEADLINE_PASSED] = "the answer came after",
		[DEADLINE_LEFT_AT] = "the sender had reached",
		[DEADLINE_LEFT_SOONER] = "the sender left well before",
	};
	const struct provider_habits *habits = provider_habits(callback->provider);
	enum deadline deadline = deadlines_of(callback);

	if (deadline != DEADLINE_NONE)
		fprintf(waterfall->out, "  %s%s %s's time-out of %s%s%s\n",
			waterfall->palette->yellow, phrases[deadline],
			TEXT_SAFE(callback->provider), TEXT_DURATION(habits->timeout_us),
			habits->timeout_is_final ? ", after which it does not retry" : "",
			waterfall->palette->reset);
}

void waterfall_print_so_far(const struct waterfall *waterfall, const struct callback *callback)
{
	print_spans(waterfall, callback);
	print_inside(waterfall, callback);
}

void waterfall_print(const struct waterfall *waterfall, const struct callback *callback)
{
	const struct palette *palette = waterfall->palette;
	int64_t ended_at = attempt_ended_at(callback);
	bool failed = !judge_is_acked(callback);

	fprintf(waterfall->out, "  %s %s: %s%s%s%s, after %s\n", TEXT_SAFE(callback->method),
		TEXT_SAFE(callback->path), failed ? palette->red : palette->green,
		failed ? "NOT ACKNOWLEDGED, " : "", ATTEMPT_RESULT(callback), palette->reset,
		TEXT_DURATION(callback->total_us));
	print_deadline(waterfall, callback);
	waterfall_print_so_far(waterfall, callback);
	if (callback->handled_by == HANDLED_BY_PROBE)
		waterfall_print_moment(waterfall, "Handled", callback->handled_at, ended_at,
				       "the request ended");
	waterfall_print_moment(waterfall, "Visible", callback->visible_at, ended_at,
			       "the request ended");
}
