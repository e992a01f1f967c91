#include "view/html/waterfall.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "diagnose/lags.h"
#include "record/attempt.h"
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

/* "the clock of web-3 was 12.0s slow". A wrong zone may be the sender's, so it blames nobody. */
static void print_wrong_clock(FILE *out, const struct finding *clock)
{
	const char *size = TEXT_DURATION(lags_size_us(clock->offset_us));
	bool is_zone = clock->cause == CAUSE_ZONE_MISMATCH;

	fputs(is_zone ? "a wrong time zone puts " : "the clock of ", out);
	html_print_text(out, clock->host);
	if (is_zone)
		fprintf(out, " %s %s the sender", size,
			clock->offset_us < 0 ? "behind" : "ahead of");
	else if (clock->offset_us == NUMBER_NULL)
		fputs(" was wrong", out);
	else
		fprintf(out, " was %s %s", size, clock->offset_us < 0 ? "slow" : "fast");
}

static void print_gap(const struct html_page *page, const struct worst_attempt *attempt)
{
	const struct story *story = page->overview->story;
	const struct record *record = &attempt->record, *before = &attempt[-1].record;
	const struct finding *clock = story_wrong_clock(story, record->host);
	const struct finding *other = story_wrong_clock(story, before->host);

	fprintf(page->out, " &middot; %s after attempt %zu",
		TEXT_DURATION(record->callback.arrived_at - before->callback.arrived_at),
		attempt[-1].number);
	if (story_clocks_agree(clock, other))
		return;
	fputs(" <span class=\"warn\">(may be bent: ", page->out);
	print_wrong_clock(page->out, clock ?: other);
	fputs(")</span>", page->out);
}

static void print_attempt(const struct html_page *page, const struct worst_attempt *attempt)
{
	const struct record *record = &attempt->record;
	const struct callback *callback = &record->callback;
	const char *result = judge_is_opaque(callback) && !judge_is_unanswered(callback)
				     ? "answered"
				     : ATTEMPT_RESULT(callback);
	FILE *out = page->out;
	char label[CONTAINER_LABEL_SIZE];

	fprintf(out, "<p><b class=\"%s\">%c%s</b>", judge_is_failure(callback) ? "bad" : "",
		toupper((unsigned char)*result), result + 1);
	if (callback->total_us != NUMBER_NULL)
		fprintf(out, ", after %s", TEXT_DURATION(callback->total_us));
	fprintf(out, " <small>&middot; came at %s",
		TIMESTAMP_PLAIN(callback->arrived_at, page->zone));
	if (attempt->number > 1)
		print_gap(page, attempt);
	print_fact(out, "", record->host);
	if (callback->hop_count)
		print_fact(out, "passed on to ", callback->hops[callback->hop_count - 1].on_host);
	print_fact(out, "in ", container_label(served_by(callback), label));
	print_fact(out, "", callback->path);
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
	fputs("</small></p>\n", out);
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

static void print_lateness(FILE *out, const struct worst_event *event)
{
	static const char *const origins[] = {
		[LATENESS_FROM_ARRIVAL] = "it first came",
		[LATENESS_FROM_SENDING] = "it was sent",
		[LATENESS_FROM_PAYMENT] = "the payment",
	};
	ARRAY_COVERS(origins, LATENESS_ORIGIN_COUNT);
	const struct lateness *lateness = &event->lateness;
	bool is_zoned = lateness->clock && lateness->clock->cause == CAUSE_ZONE_MISMATCH;
	const char *doubt = is_zoned ? "about " : lateness->clock ? "at least " : "";

	fprintf(out, "%s %s%s after %s", event->is_acked ? "Done" : "Last seen", doubt,
		TEXT_DURATION(lateness->us), origins[lateness->origin]);
	if (is_zoned)
		fputs(", if the zone is wrong", out);
}

static void print_heading(FILE *out, const struct worst_event *event)
{
	fputs("<h4>", out);
	if (event->fate == FATE_LATE)
		print_lateness(out, event);
	else
		fputs(event->fate == FATE_NEVER_ACKED ? "Never acknowledged" : "Failed", out);
	fputs(" &middot; <code>", out);
	html_print_text(out, *event->ids[ID_EVENT] ? event->ids[ID_EVENT] : "(no event id)");
	fputs("</code><small>", out);
	print_fact(out, "", event->provider);
	print_fact(out, "", event->type);
	print_fact(out, "payment ", event->ids[ID_PAYMENT]);
	print_fact(out, "order ", event->ids[ID_ORDER]);
	if (event->attempt_count > 1)
		fprintf(out, " &middot; %zu attempts", event->attempt_count);
	fputs("</small></h4>\n", out);
}

static void print_step(FILE *out, const char *what, int64_t from_at, int64_t to_at)
{
	fprintf(out, "%s %s %s", what, TEXT_DURATION(llabs(to_at - from_at)),
		to_at < from_at ? "earlier" : "later");
}

/* The sender's own times, and the way from there to the attempt that bore them. */
static void print_origin(const struct html_page *page, const struct worst_attempt *attempt)
{
	const struct callback *callback = &attempt->record.callback;
	const struct finding *clock =
		story_wrong_clock(page->overview->story, attempt->record.host);
	bool was_paid = callback->paid_at != NUMBER_NULL;
	int64_t sent_at = judge_sent_at(callback), from_at = was_paid ? callback->paid_at : sent_at;
	FILE *out = page->out;

	if (sent_at == NUMBER_NULL && !clock)
		return;
	fputs("<p class=\"note\">", out);
	if (sent_at != NUMBER_NULL) {
		fprintf(out, "By the sender's times, it was %s at %s", was_paid ? "paid" : "sent",
			TIMESTAMP_PLAIN(from_at, page->zone));
		if (sent_at != from_at && llabs(sent_at - from_at) < SECOND_US)
			fputs(" and sent at once", out);
		else if (sent_at != from_at)
			print_step(out, " and sent", from_at, sent_at);
		fprintf(out, ". Attempt %zu", attempt->number);
		print_step(out, " came", sent_at, callback->arrived_at);
		fputs(". ", out);
	}
	if (clock) {
		fputs("<span class=\"warn\">These times may be bent: ", out);
		print_wrong_clock(out, clock);
		fputs(".</span>", out);
	}
	fputs("</p>\n", out);
}

static void print_skipped(FILE *out, size_t after, size_t before)
{
	if (after + 1 < before)
		fprintf(out,
			"<li class=\"skipped warn\">%s %s left out here: the page lists an event's "
			"first %d. <code>hooklag show</code> lists more.</li>\n",
			TEXT_COUNT(before - after - 1, "attempt"),
			TEXT_AGREE(before - after - 1, "{is|are}"), WORST_ATTEMPTS_MAX);
}

static int64_t length_us(const struct worst_attempt *attempt)
{
	return lateness_done_at(&attempt->record.callback) - attempt->record.callback.arrived_at;
}

/* Bars would draw the eye to a quick attempt whose status, or the time before it, is the story. */
static bool is_worth_bars(const struct worst_event *event, const struct worst_attempt *attempt)
{
	return length_us(attempt) > QUICK_US || (!judge_is_failure(&attempt->record.callback) &&
						 length_us(attempt) >= event->lateness.us / 10);
}

void html_print_waterfall(const struct html_page *page, const struct worst_event *event)
{
	const struct worst_attempt *attempt, *end = event->attempts + event->kept;
	FILE *out = page->out;
	int64_t scale_us = 1;
	size_t previous = 0;

	for (attempt = event->attempts; attempt < end; attempt++)
		scale_us = MAX(scale_us, length_us(attempt));
	fputs("<div class=\"event\">", out);
	print_heading(out, event);
	print_origin(page, &event->attempts[event->dated]);
	fputs("<ol>\n", out);
	for (attempt = event->attempts; attempt < end; previous = attempt++->number) {
		print_skipped(out, previous, attempt->number);
		fprintf(out, "<li value=\"%zu\">", attempt->number);
		print_attempt(page, attempt);
		if (is_worth_bars(event, attempt))
			print_spans(out, &attempt->record.callback, (double)scale_us);
		fputs("</li>\n", out);
	}
	print_skipped(out, previous, event->attempt_count + 1);
	fputs("</ol></div>\n", out);
}
