#include "view/screen/pages.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/timestamp.h"
#include "provider/habits.h"
#include "record/attempt.h"
#include "record/names.h"
#include "view/terminal/diagnose.h"
#include "view/terminal/earlier.h"
#include "view/terminal/notices.h"
#include "view/terminal/open.h"
#include "view/terminal/waterfall.h"

/* It is the longest that a text of a verdict grows when every byte is escaped. */
#define SAFE_SIZE (6 * DIAGNOSIS_TEXT_SIZE)
#define SAFE(text) text_safe((char[SAFE_SIZE]){0}, SAFE_SIZE, (text))

static const struct palette *const palette = &flow_palette;

static void write_time(FILE *out, int64_t at, const struct zone *zone)
{
	fprintf(out, "%.8s", at == NUMBER_NULL ? "--:--:--" : TIMESTAMP(at, zone) + 11);
}

static void write_cause(FILE *out, const struct finding *finding)
{
	char label[CONTAINER_LABEL_SIZE];

	fprintf(out, "%s%s%s", verdict_colour(palette, finding->cause), cause_name(finding->cause),
		palette->reset);
	if (*container_label(&finding->container, label))
		fprintf(out, " in %s", TEXT_SAFE(label));
}

void pages_write_headline(FILE *out, const struct page_source *source)
{
	const struct frame *frame = source->frame;
	const struct finding *first = &frame->verdict.findings[0];

	fprintf(out, "%sVerdict:%s ", palette->bold, palette->reset);
	write_cause(out, first);
	fputs(" since ", out);
	write_time(out, frame->verdict_changed_at, source->zone);
	if (first->confidence != CONFIDENCE_HIGH && first->cause != CAUSE_NO_TRAFFIC)
		fprintf(out, " (%s confidence)", confidence_name(first->confidence));
	for (size_t i = 1; i < frame->verdict.finding_count; i++) {
		fputs(i == 1 ? ", also " : ", ", out);
		write_cause(out, &frame->verdict.findings[i]);
	}
	fprintf(out, " - %s", SAFE(frame->verdict.meaning));
	if (!strstr(frame->verdict.meaning, first->peer))
		fprintf(out, ": %s%s%s", palette->bold, TEXT_SAFE(first->peer), palette->reset);
	fputc('.', out);
	if (cause_is_fault(first->cause))
		fprintf(out, " %s", SAFE(first->evidence));
}

void pages_write_earlier(FILE *out, const struct page_source *source)
{
	const struct earlier_requests *earlier = &source->frame->earlier;
	char text[EARLIER_TEXT_SIZE];

	/* With nothing else overdue, that verdict is about them. */
	if (earlier->count && (source->frame->overdue_count ||
			       source->frame->verdict.findings[0].cause != CAUSE_OVERDUE))
		fprintf(out, "%s%s.%s", earlier->evidence ? palette->red : palette->yellow,
			TEXT_SAFE(earlier_format(text, earlier)), palette->reset);
}

void pages_write_verdict(FILE *out, const struct page_source *source)
{
	const struct verdict *verdict = &source->frame->verdict;

	fprintf(out, "%sVerdict%s on the callbacks since ", palette->bold, palette->reset);
	write_time(out, source->frame->verdict_from_at, source->zone);
	fprintf(out, ": %s.\n", SAFE(verdict->meaning));
	for (size_t i = 0; i < verdict->finding_count; i++) {
		const struct finding *finding = &verdict->findings[i];

		fprintf(out, "\n%zu. ", i + 1);
		write_cause(out, finding);
		fputs(" (", out);
		if (finding->delay_us != NUMBER_NULL)
			fprintf(out, "%s of delay in all, ", TEXT_DURATION(finding->delay_us));
		fprintf(out, "%s confidence)\n", confidence_name(finding->confidence));
		fprintf(out, "   Evidence: \t%s\n", SAFE(finding->evidence));
		fprintf(out, "   Next:     \t%s\n", SAFE(finding->next));
	}
	for (size_t i = 0; i < verdict->warning_count; i++)
		fprintf(out, "\n%sWarning:%s \t%s\n", palette->yellow, palette->reset,
			SAFE(verdict->warnings[i]));
}

static void write_names(FILE *out, const struct callback *callback)
{
	fprintf(out, "%sEvent %s%s", palette->bold,
		TEXT_SAFE(*callback->event_id ? callback->event_id : "with no id"), palette->reset);
	if (*callback->provider)
		fprintf(out, " from %s", TEXT_SAFE(callback->provider));
	if (*callback->event_type)
		fprintf(out, " (%s)", TEXT_SAFE(callback->event_type));
	if (*callback->payment_id)
		fprintf(out, ", payment %s", TEXT_SAFE(callback->payment_id));
	if (*callback->order_id)
		fprintf(out, ", order %s", TEXT_SAFE(callback->order_id));
	if (callback->attempt > 1)
		fprintf(out, ", attempt %" PRId64, callback->attempt);
	fputc('\n', out);
}

static void write_open(FILE *out, const struct list_item *item)
{
	const struct callback *callback = &item->record->callback;
	const struct provider_habits *habits = provider_habits(callback->provider);
	char wait[OPEN_WAIT_SIZE];

	if (item->is_gone)
		fprintf(out, "  %sIt is no longer listed. This is how it was last seen.%s\n",
			palette->yellow, palette->reset);
	fprintf(out, "  %s%s%s%s: %sSTILL OPEN%s after %s\n", TEXT_SAFE(callback->method),
		*callback->method ? " " : "", SAFE(callback->path),
		*callback->path ? "" : "(path not read)",
		callback->total_us >= OPEN_OVERDUE_US ? palette->red : palette->bold,
		palette->reset, TEXT_DURATION(callback->total_us));
	open_describe_wait(item->open, OPEN_WAIT_SIZE, wait);
	fprintf(out, "  %s %s%s%s\n", TEXT_DURATION(item->open->stage_us),
		open_stage_words(item->open->stage), *wait ? ", " : "", wait);
	if (habits->timeout_us)
		fprintf(out, "  %s's time-out is %s%s\n", TEXT_SAFE(callback->provider),
			TEXT_DURATION(habits->timeout_us),
			habits->timeout_is_final ? ", after which it does not retry" : "");
}

void pages_write_callback(FILE *out, const struct page_source *source)
{
	const struct list_item *item = source->selected;
	const struct callback *callback = &item->record->callback;
	struct waterfall waterfall = {out, palette, source->zone, MAX(callback->total_us, 1),
				      MAX(source->columns - WATERFALL_MARGIN, 0)};

	write_names(out, callback);
	fputc('\n', out);
	waterfall_print_moment(&waterfall, "Paid", callback->paid_at, callback->arrived_at,
			       "it arrived");
	waterfall_print_moment(&waterfall, "Sent", callback->sent_at, callback->arrived_at,
			       "it arrived");
	if (callback->arrived_at != NUMBER_NULL)
		fprintf(out, "%-11s %s  from %s\n", "Arrived",
			TIMESTAMP(callback->arrived_at, source->zone),
			TEXT_SAFE(*callback->peer ? callback->peer : "-"));
	if (item->open) {
		write_open(out, item);
		struct callback own = *callback;

		/* The calls that it is behind are other requests' calls. */
		if (item->open->now.is_behind_others)
			own.downstream_us = 0;
		waterfall_print_so_far(&waterfall, &own);
	} else {
		waterfall_print(&waterfall, callback);
	}
}

void pages_write_messages(FILE *out, const struct page_source *source)
{
	const struct frame *frame = source->frame;
	const struct message *message;
	char notice[NOTICE_SIZE];

	fprintf(out, "%sMessages%s, newest first\n", palette->bold, palette->reset);
	for (size_t age = 0; (message = messages_get(source->messages, age)); age++) {
		write_time(out, message->at, source->zone);
		fprintf(out, " \t%s\n", message_words(message));
	}
	fprintf(out, "\n%sFailed connections, unreadable traffic, loss and clock steps%s%s\n",
		palette->bold, palette->reset, frame->notice_count ? ", newest first" : ": none");
	for (size_t i = 0; i < frame->notice_count; i++) {
		if (!notice_format(notice, &frame->notices[i]))
			continue;
		write_time(out, record_time(&frame->notices[i]), source->zone);
		fprintf(out, " \t%s\n", TEXT_SAFE(notice));
	}
}

void pages_write_help(FILE *out, const struct page_source *source)
{
	static const char *const lines[][2] = {
		{"Up, Down", "Select an open or a recent callback, or scroll a page. j, k, PgUp, "
			     "PgDn, Home and End work too."},
		{"Enter", "Show the callback's waterfall. There, Left and Right go to the next."},
		{"v, p, m", "Show the whole verdict, all paths, or the messages."},
		{"Esc", "Go back, or drop the selection."},
		{"q", "Quit, and print the summary of the whole trace."},
		{"", ""},
		{"RATE", "Callbacks that ended, per second, over the last minute."},
		{"FAILED", "Those whose sender did not get the answer that it needs."},
		{"MEAN, MAX", "From arrival to answer. MAX and the bar count open callbacks too."},
		{"The bar", "The shares of the time. sender: connecting, TLS and sending. proxy: "
			    "in the proxy. queue: waiting for a worker. app: in the handler."},
		{"STAGE", "Where an open callback is now. WIDEST is an ended one's longest."},
		{"PEERS",
		 "What handlers called: how many wait for it now, and for how long "
		 "callbacks waited. (inferred) means that only timing ties a call to them."},
		{"RECENT", "The slow and the failed of the last minute, and then the newest."},
		{"lost", "Events that hooklag dropped. Some callbacks are then missing."},
	};

	(void)source;
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		fprintf(out, "%s%-11s%s\t%s\n", palette->bold, lines[i][0], palette->reset,
			lines[i][1]);
}

char *pages_text(page_writer *write, const struct page_source *source)
{
	char *text;
	size_t size;
	FILE *out = memory_checked(open_memstream(&text, &size));

	write(out, source);
	fclose(out);
	return memory_checked(text);
}
