#include "view/terminal/summary.h"

#include <inttypes.h>

#include "base/array.h"
#include "record/names.h"
#include "view/terminal/notices.h"

#define BAR_WIDTH 30

static void add_callback(struct tally *tally, const struct callback *callback)
{
	tally->callbacks++;
	tally->unanswered += callback->outcome != OUTCOME_ANSWERED;
	tally->ambiguous += callback->link == LINK_AMBIGUOUS;
	percentiles_add(&tally->total, callback->total_us);
	for (int i = 0; i < SEGMENT_COUNT; i++)
		if (callback->segment_us[i] != NUMBER_NULL)
			percentiles_add(&tally->segments[i], callback->segment_us[i]);
}

void tally_add(struct tally *tally, const struct record *record)
{
	switch (record->type) {
	case RECORD_CALLBACK:
		add_callback(tally, &record->callback);
		break;
	case RECORD_CONNECTION:
		tally->failed_connections += record->connection.count;
		break;
	case RECORD_LOSS:
		tally->lost_events += record->loss.events;
		break;
	case RECORD_UNSEEN:
		tally->unseen = *record;
		if (record->unseen.count > 0)
			tally->unseen_connections += record->unseen.count;
		break;
	case RECORD_CLOCK:
		tally->clock = *record;
		tally->clock.clock.step_us = NUMBER_NULL;
		break;
	default:
		break;
	}
}

void tally_free(struct tally *tally)
{
	for (int i = 0; i < SEGMENT_COUNT; i++)
		percentiles_free(&tally->segments[i]);
	percentiles_free(&tally->total);
}

void tally_count(const struct tally *tally, struct summary *summary)
{
	summary->callbacks = tally->callbacks;
	summary->ambiguous = tally->ambiguous;
	summary->lost_events = tally->lost_events;
	summary->unseen_connections = tally->unseen_connections;
}

static void print_percentiles(FILE *out, const char *name, const struct percentiles *set)
{
	fprintf(out, "  %-12s %9" PRIu64 " %8s %8s %8s", name, set->count,
		TEXT_DURATION(percentiles_at(set, 50)), TEXT_DURATION(percentiles_at(set, 99)),
		TEXT_DURATION(percentiles_at(set, 100)));
}

static void print_segments(FILE *out, const struct tally *tally, const struct palette *palette)
{
	fprintf(out, "\n%s  %-12s %9s %8s %8s %8s  %s%s\n", palette->bold, "segment", "count",
		"p50", "p99", "max", "share of all time", palette->reset);
	for (int i = 0; i < SEGMENT_COUNT; i++) {
		const struct percentiles *set = &tally->segments[i];
		double share = tally->total.sum > 0 ? set->sum / tally->total.sum : 0;
		int bar = (int)(share * BAR_WIDTH);

		if (!set->count)
			continue;
		print_percentiles(out, segment_names[i], set);
		fprintf(out, "  %3.0f%%%s", 100 * share, bar ? " " : "");
		while (bar--)
			fputc('#', out);
		fputc('\n', out);
	}
	print_percentiles(out, "total", &tally->total);
	fputs("\n\n", out);
}

void tally_print(FILE *out, const struct tally *tally, const struct summary *summary,
		 int64_t elapsed_us, const struct palette *palette)
{
	const struct record *notices[] = {&tally->unseen, &tally->clock};
	char notice[NOTICE_SIZE];

	fprintf(out, "\n%sSummary: %" PRId64 " callback%s recorded in %s%s\n", palette->bold,
		tally->callbacks, tally->callbacks == 1 ? "" : "s", TEXT_DURATION(elapsed_us),
		palette->reset);
	if (tally->callbacks)
		print_segments(out, tally, palette);
	fprintf(out, "  callbacks:   %" PRId64 " unanswered, %" PRId64 " ambiguous\n",
		tally->unanswered, tally->ambiguous);
	fprintf(out, "  connections: %" PRId64 " failed, %" PRId64 " unseen\n",
		tally->failed_connections, tally->unseen_connections);
	fprintf(out, "  events:      %" PRId64 " lost, %" PRId64 " unbound probes\n",
		tally->lost_events, summary->unbound_probes);
	for (size_t i = 0; i < ARRAY_SIZE(notices); i++)
		if (notice_format(notice, notices[i]))
			fprintf(out, "  %s\n", TEXT_SAFE(notice));
	fputc('\n', out);
}
