#include "view/html/waterfall.h"

#include "base/array.h"
#include "base/text.h"
#include "base/time.h"
#include "record/container.h"
#include "record/holdups.h"
#include "record/judge.h"
#include "record/names.h"
#include "record/served.h"
#include "record/spans.h"

#define SHOWN_US MS_US /* a shorter segment gets no bar */
#define QUICK_US (100 * MS_US)

static void print_bar(FILE *out, const char *name, const char *colour, int64_t start_us,
		      int64_t duration_us, double scale_us)
{
	fprintf(out,
		"<span>%s</span><b>%s</b><div class=\"track\"><i class=\"%s\" "
		"style=\"left:%.2f%%;width:%.2f%%\"></i></div>\n",
		name, TEXT_DURATION(duration_us), colour, 100.0 * start_us / scale_us,
		100.0 * duration_us / scale_us);
}

static void print_fact(FILE *out, const char *before, const char *text)
{
	if (!text || !*text)
		return;
	fprintf(out, " &middot; %s", before);
	html_print_text(out, text);
}

static void print_result(FILE *out, const struct callback *callback)
{
	fprintf(out, " &middot; <b class=\"%s\">", judge_is_failure(callback) ? "bad" : "");
	if (callback->status != NUMBER_NULL)
		fprintf(out, "%lld%s", (long long)callback->status,
			callback->answered_by == ANSWERED_BY_EDGE ? " from the proxy" : "");
	else
		fputs(callback->outcome ? outcome_names[callback->outcome] : "no status", out);
	fprintf(out, "%s</b>", judge_is_failure(callback) ? ", not acknowledged" : "");
}

static void print_heading(const struct html_page *page, const struct record *record)
{
	const struct callback *callback = &record->callback;
	FILE *out = page->out;
	char label[CONTAINER_LABEL_SIZE];

	fputs("<p class=\"note\">", out);
	html_print_time(page, callback->arrived_at, HTML_YEAR, HTML_MS_END);
	print_fact(out, "", record->host);
	if (callback->hop_count)
		print_fact(out, "passed on to ", callback->hops[callback->hop_count - 1].on_host);
	print_fact(out, "in ", container_label(served_by(callback), label));
	print_fact(out, "", callback->path);
	print_result(out, callback);
	fprintf(out, " in %s", TEXT_DURATION(callback->total_us));
	if (callback->held_us <= 0)
		print_fact(out, "queued behind ", callback->held_by);
	for (int i = 0; i < HOLDUP_COUNT; i++) {
		char text[HOLDUP_TEXT_SIZE];

		if (holdups_us(callback, i) > 0)
			print_fact(out, "", holdups_describe(callback, i, text));
	}
	if (callback->opaque == TRUTH_TRUE)
		print_fact(out, "", "timed from encrypted records");
	if (callback->link == LINK_AMBIGUOUS)
		print_fact(out, "", "not joined to the app's side");
	fputs("</p>\n", out);
}

static void print_spans(FILE *out, const struct callback *callback, double scale_us)
{
	const struct {
		const char *name;
		int64_t at;
	} later[] = {{"until handled", callback->handled_at},
		     {"until visible", callback->visible_at}};
	struct span spans[SEGMENT_COUNT];
	size_t count = spans_lay_out(callback, spans);
	int64_t reached_us = 0;

	fputs("<div class=\"fall\">\n", out);
	for (const struct span *span = spans; span < spans + count; span++) {
		char colour[16];

		snprintf(colour, sizeof(colour), "s%d", span->segment);
		if (span->duration_us >= SHOWN_US)
			print_bar(out, segment_names[span->segment], colour, span->start_us,
				  span->duration_us, scale_us);
		reached_us = span->start_us + span->duration_us;
	}
	for (size_t i = 0; i < ARRAY_SIZE(later); i++) {
		if (later[i].at <= callback->arrived_at + reached_us)
			continue;

		int64_t end_us = later[i].at - callback->arrived_at;

		print_bar(out, later[i].name, "later", reached_us, end_us - reached_us, scale_us);
		reached_us = end_us;
	}
	fputs("</div>\n", out);
}

static void print_gap(FILE *out, const struct worst_event *event, size_t index)
{
	int64_t gap_us = event->records[index].callback.arrived_at -
			 event->records[index - 1].callback.arrived_at;

	fputs("<p class=\"warn\">", out);
	if (index == event->kept - 1 && event->attempts > event->kept)
		fprintf(out, "%llu attempts are left out here. The last",
			(unsigned long long)(event->attempts - event->kept));
	else
		fputs("The next attempt", out);
	fprintf(out, " came %s later.</p>\n", TEXT_DURATION(gap_us));
}

void html_print_waterfall(const struct html_page *page, const struct worst_event *event)
{
	const struct callback *first = &event->records[0].callback;
	FILE *out = page->out;
	double scale_us = 1;

	for (size_t i = 0; i < event->kept; i++) {
		const struct callback *callback = &event->records[i].callback;

		if (worst_done_at(callback) - callback->arrived_at > scale_us)
			scale_us = worst_done_at(callback) - callback->arrived_at;
	}
	fprintf(out, "<div class=\"event\"><h3>%s &middot; <code>", TEXT_DURATION(event->span_us));
	html_print_text(out, *event->ids[ID_EVENT] ? event->ids[ID_EVENT] : "(no event id)");
	fputs("</code><small>", out);
	print_fact(out, "", event->provider);
	print_fact(out, "", event->type);
	print_fact(out, "payment ", event->ids[ID_PAYMENT]);
	print_fact(out, "order ", event->ids[ID_ORDER]);
	if (event->attempts > 1)
		fprintf(out, " &middot; %llu attempts", (unsigned long long)event->attempts);
	if (first->lag_us[LAG_DELIVERY] != NUMBER_NULL)
		print_fact(out, "delivery lag ", TEXT_DURATION(first->lag_us[LAG_DELIVERY]));
	fputs("</small></h3>\n", out);
	for (size_t i = 0; i < event->kept; i++) {
		if (i)
			print_gap(out, event, i);
		print_heading(page, &event->records[i]);
		/* An earlier attempt that ended quickly gets no bars: its status explains it. */
		if (i == event->kept - 1 || event->records[i].callback.total_us > QUICK_US)
			print_spans(out, &event->records[i].callback, scale_us);
	}
	fputs("</div>\n", out);
}
