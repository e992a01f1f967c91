#include "view/terminal/show.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "record/attempt.h"
#include "record/judge.h"
#include "record/names.h"
#include "view/terminal/waterfall.h"

#define BAR_WIDTH 60
/* Most senders give times in whole seconds, so a shorter delay is not worth a sentence. */
#define WORTH_NAMING_US SECOND_US

struct page {
	FILE *out;
	const struct palette *palette;
	const struct zone *zone;
	const struct report_event *event;
	const struct record **attempts;
	size_t count;
	struct waterfall waterfall;
};

static const struct callback *attempt(const struct page *page, size_t index)
{
	return &page->attempts[index]->callback;
}

static void print_failures(const struct page *page, size_t acked)
{
	const struct callback *callback = attempt(page, 0);

	fprintf(page->out, "%sAttempt 1 on %s: %s.%s\n", page->palette->red,
		TEXT_SAFE(page->attempts[0]->host), ATTEMPT_RESULT(callback), page->palette->reset);
	if (acked > 1)
		fprintf(page->out, "%zu attempts failed in all.\n", acked);
	if (page->event->stands_alone)
		return;
	if (acked == page->count)
		fprintf(page->out, "%sNo attempt was acknowledged.%s\n", page->palette->red,
			page->palette->reset);
	else
		fprintf(page->out,
			"That cost %s: the sender's retry, attempt %zu, was the first to "
			"be acknowledged.\n",
			TEXT_DURATION(attempt(page, acked)->arrived_at - callback->arrived_at),
			acked + 1);
}

static void print_acked(const struct page *page, size_t index)
{
	const struct callback *callback = attempt(page, index);
	struct span widest = waterfall_widest(callback);
	int64_t acked_at = attempt_acked_at(callback), applied_at = attempt_applied_at(callback);

	fprintf(page->out, "Attempt %zu was %s in %s", index + 1,
		judge_is_unchecked(callback) ? "answered" : "acknowledged",
		TEXT_DURATION(acked_at - callback->arrived_at));
	if (widest.duration_us != NUMBER_NULL)
		fprintf(page->out, ", of which %s in %s", TEXT_DURATION(widest.duration_us),
			segment_names[widest.segment]);
	fputs(".\n", page->out);
	if (applied_at != NUMBER_NULL && applied_at - acked_at > WORTH_NAMING_US)
		fprintf(page->out, "%sIt was applied only %s after that.%s\n",
			page->palette->yellow, TEXT_DURATION(applied_at - acked_at),
			page->palette->reset);
}

static void print_summary(const struct page *page)
{
	const struct callback *callback = attempt(page, 0);
	size_t acked = 0;

	while (acked < page->count && !judge_is_acked(attempt(page, acked)))
		acked++;

	size_t repeats = acked < page->count ? page->count - acked - 1 : 0;

	if (callback->paid_at != NUMBER_NULL &&
	    callback->arrived_at - callback->paid_at > 5 * WORTH_NAMING_US)
		fprintf(page->out,
			"The first attempt in these files came %s after the payment, by "
			"this host's clock.\n",
			TEXT_DURATION(callback->arrived_at - callback->paid_at));
	if (acked)
		print_failures(page, acked);
	if (acked < page->count)
		print_acked(page, acked);
	if (repeats)
		fprintf(page->out,
			"%sIt was delivered %zu more time%s after it was acknowledged.%s\n",
			page->palette->yellow, repeats, repeats == 1 ? "" : "s",
			page->palette->reset);
}

static void print_heading(const struct page *page)
{
	const struct report_event *event = page->event;
	int64_t batch_events = attempt(page, page->count - 1)->batch_events;

	fprintf(page->out, "%sEvent %s", page->palette->bold,
		TEXT_SAFE(*event->ids[ID_EVENT] ? event->ids[ID_EVENT] : "with no id"));
	if (*event->provider)
		fprintf(page->out, " from %s", TEXT_SAFE(event->provider));
	if (*event->type)
		fprintf(page->out, " (%s)", TEXT_SAFE(event->type));
	for (int kind = ID_EVENT + 1; kind < ID_KIND_COUNT; kind++)
		if (*event->ids[kind])
			fprintf(page->out, ", %s %s", id_kind_names[kind],
				TEXT_SAFE(event->ids[kind]));
	fprintf(page->out, "%s\n", page->palette->reset);
	if (batch_events > 1)
		fprintf(page->out, "It was the first of %lld events in one request.\n",
			(long long)batch_events);
}

/* Whether an earlier event looks the same as this one, and may be the same. */
static bool has_lookalike(const struct report_event *first, const struct report_event *event)
{
	for (const struct report_event *other = first; event->stands_alone && other < event;
	     other++)
		if (!strcmp(other->ids[ID_EVENT], event->ids[ID_EVENT]) &&
		    !strcmp(other->ids[ID_PAYMENT], event->ids[ID_PAYMENT]) &&
		    !strcmp(other->provider, event->provider) && !strcmp(other->type, event->type))
			return true;
	return false;
}

static void print_gap(const struct page *page, size_t index)
{
	const struct callback *before = attempt(page, index - 1), *after = attempt(page, index);
	int64_t gap_us = after->arrived_at - attempt_ended_at(before);
	bool same_clock = !strcmp(page->attempts[index - 1]->host, page->attempts[index]->host);
	const char *what = !judge_is_acked(before) ? "gap, until the sender tried again"
						   : "gap, until the sender sent it again";

	fprintf(page->out, "  :\n  : %s%s %s%s%s\n  :\n", page->palette->yellow,
		TEXT_DURATION(gap_us < 0 ? -gap_us : gap_us),
		gap_us < 0 ? "of overlap with the next attempt" : what, page->palette->reset,
		same_clock ? "" : " (by two hosts' clocks)");
}

static void print_attempt(const struct page *page, size_t index)
{
	const struct callback *callback = attempt(page, index);
	const struct palette *palette = page->palette;

	fprintf(page->out, "%sAttempt %-3zu%s %s  on %s, from %s\n", palette->bold, index + 1,
		palette->reset, TIMESTAMP(callback->arrived_at, page->zone),
		TEXT_SAFE(page->attempts[index]->host),
		TEXT_SAFE(*callback->peer ? callback->peer : "-"));
	waterfall_print(&page->waterfall, callback);
}

static void print_event(const struct page *page, bool may_be_repeat)
{
	const struct callback *first = attempt(page, 0);
	int64_t paid_at = NUMBER_NULL, sent_at = NUMBER_NULL;

	/* An attempt that was refused unread has no times. */
	for (size_t i = 0; i < page->count; i++) {
		paid_at = paid_at == NUMBER_NULL ? attempt(page, i)->paid_at : paid_at;
		sent_at = sent_at == NUMBER_NULL ? attempt(page, i)->sent_at : sent_at;
	}
	print_heading(page);
	if (may_be_repeat)
		fputs("Nothing in it shows whether it is a new event, or an earlier one sent again.\n",
		      page->out);
	print_summary(page);
	fputc('\n', page->out);
	waterfall_print_moment(&page->waterfall, "Paid", paid_at, first->arrived_at, "attempt 1");
	waterfall_print_moment(&page->waterfall, "Sent", sent_at, first->arrived_at, "attempt 1");
	for (size_t i = 0; i < page->count; i++) {
		if (i)
			print_gap(page, i);
		print_attempt(page, i);
	}
}

void show_print(FILE *out, const struct trail *trail, const struct zone *zone)
{
	const struct report_event *events = trail->events.all;
	const struct palette *palette = text_palette(out);
	struct page page = {out, palette, zone, .waterfall = {out, palette, zone, 1, BAR_WIDTH}};

	for (size_t i = 0; i < trail->events.count; i++)
		for (size_t k = 0; k < events[i].count; k++)
			page.waterfall.longest_us = MAX(page.waterfall.longest_us,
							events[i].attempts[k]->callback.total_us);
	if (trail->events.count > 1)
		fprintf(out, "%s has %zu events, shown in order of arrival.\n\n",
			TEXT_SAFE(trail->id), trail->events.count);
	for (size_t i = 0; i < trail->events.count; i++) {
		page.event = &events[i];
		page.attempts = events[i].attempts;
		page.count = events[i].count;
		fputs(i ? "\n" : "", out);
		print_event(&page, has_lookalike(events, &events[i]));
	}
}
