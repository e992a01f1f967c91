#include "view/terminal/summary.h"

#include <inttypes.h>

#include "base/array.h"
#include "record/names.h"
#include "view/terminal/notices.h"

#define BAR_WIDTH 30

static void print_percentiles(FILE *out, const char *name, const struct percentiles *set)
{
	fprintf(out, "  %-12s %9" PRIu64 " %8s %8s %8s", name, set->count,
		TEXT_DURATION(percentiles_at(set, 50)), TEXT_DURATION(percentiles_at(set, 99)),
		TEXT_DURATION(percentiles_at(set, 100)));
}

static void print_segments(FILE *out, const struct summary_totals *totals,
			   const struct palette *palette)
{
	fprintf(out, "\n%s  %-12s %9s %8s %8s %8s  %s%s\n", palette->bold, "segment", "count",
		"p50", "p99", "max", "share of all time", palette->reset);
	for (int i = 0; i < SEGMENT_COUNT; i++) {
		const struct percentiles *set = &totals->segment_us[i];
		double share = totals->total_us.sum > 0 ? set->sum / totals->total_us.sum : 0;
		int bar = (int)(share * BAR_WIDTH);

		if (!set->count)
			continue;
		print_percentiles(out, segment_names[i], set);
		fprintf(out, "  %3.0f%%%s", 100 * share, bar ? " " : "");
		while (bar--)
			fputc('#', out);
		fputc('\n', out);
	}
	print_percentiles(out, "total", &totals->total_us);
	fputs("\n\n", out);
}

void summary_print(FILE *out, const struct summary_totals *totals, const struct summary *summary,
		   enum scope scope, int64_t elapsed_us, const struct palette *palette)
{
	const struct record *notices[] = {&totals->unseen, &totals->clock};
	char notice[NOTICE_SIZE];

	fprintf(out, "\n%sSummary: %" PRId64 " callback%s recorded in %s%s\n", palette->bold,
		totals->callbacks, totals->callbacks == 1 ? "" : "s", TEXT_DURATION(elapsed_us),
		palette->reset);
	if (summary->other_requests)
		fprintf(out,
			"  %" PRId64
			" other request%s not judged; --all-requests judges them too\n",
			summary->other_requests, summary->other_requests == 1 ? " was" : "s were");
	else if (scope != SCOPE_CALLBACKS && totals->callbacks)
		fprintf(out, "  That is every request on the port, as %s\n",
			scope == SCOPE_ALL ? "--all-requests asks" : "no callback was recognised");
	if (totals->callbacks)
		print_segments(out, totals, palette);
	fprintf(out, "  callbacks:   %" PRId64 " unanswered, %" PRId64 " ambiguous\n",
		totals->unanswered, totals->ambiguous);
	fprintf(out, "  connections: %" PRId64 " failed, %" PRId64 " unseen\n",
		totals->failed_connections, totals->unseen_connections);
	fprintf(out, "  events:      %" PRId64 " lost, %" PRId64 " unbound probes\n",
		totals->lost_events, summary->unbound_probes);
	for (size_t i = 0; i < ARRAY_SIZE(notices); i++)
		if (notice_format(notice, notices[i]))
			fprintf(out, "  %s\n", TEXT_SAFE(notice));
	fputc('\n', out);
}
