#include "view/terminal/reconcile.h"

#include "base/array.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "reconcile/detail.h"

#define PERIODS_SHOWN 20

static void print_summary(FILE *out, const struct reconciliation *reconciliation,
			  const struct zone *zone)
{
	static const char *const meanings[] = {
		[RECONCILE_LOST] = "sent while recording was on, and never seen",
		[RECONCILE_LATE] = "not acknowledged within %s of being sent",
		[RECONCILE_APPLIED_LATE] =
			"acknowledged in time, but not applied within %s of that",
		[RECONCILE_UNEXPECTED] = "arrived, but not in the gateway's log",
		[RECONCILE_NOT_COVERED] = "recording was off or incomplete at the time",
		[RECONCILE_ON_TIME] = "acknowledged within %s of being sent",
	};
	ARRAY_COVERS(meanings, RECONCILE_STATE_COUNT);

	for (int state = 0; state < RECONCILE_STATE_COUNT; state++) {
		fprintf(out, "%8lld  %-13s ", (long long)reconciliation->counts[state],
			reconcile_state_names[state]);
		fprintf(out, meanings[state], TEXT_DURATION(reconciliation->late_us));
		fputc('\n', out);
	}
	fputs("\nArrivals were stamped in the receiving host's kernel. Recording was on:\n", out);
	for (size_t i = 0; i < reconciliation->hosts.coverage_count && i < PERIODS_SHOWN; i++)
		fprintf(out, "  %s to %s  %s\n",
			TIMESTAMP(reconciliation->hosts.coverage[i].from_at, zone),
			TIMESTAMP(reconciliation->hosts.coverage[i].to_at, zone),
			TEXT_SAFE(reconciliation->hosts.coverage[i].host));
	if (reconciliation->hosts.coverage_count > PERIODS_SHOWN)
		fprintf(out, "  and in %zu more periods, which --json lists\n",
			reconciliation->hosts.coverage_count - PERIODS_SHOWN);
	if (!reconciliation->hosts.coverage_count)
		fputs("  never\n", out);
}

static void print_attempt(FILE *out, const struct reconcile_attempt *attempt, int number,
			  const struct zone *zone)
{
	struct reconcile_clock clock = reconcile_host_clock_at(attempt->host, attempt->arrived_at);

	fprintf(out, "  attempt %-2d %s  from %s: %s\n", number,
		TIMESTAMP(attempt->arrived_at, zone),
		TEXT_SAFE(*attempt->peer ? attempt->peer : "-"), attempt->result);
	fprintf(out, "%13son %s, ", "", TEXT_SAFE(attempt->host->name));
	if (clock.uncertainty_us == NUMBER_NULL)
		fputs("whose clock's uncertainty is unknown\n", out);
	else
		fprintf(out, "whose clock was right within %s (%s)\n",
			TEXT_DURATION(clock.uncertainty_us),
			clock.offset_us == NUMBER_NULL ? "by its own time daemon"
						       : "measured by NTP");
}

static void print_event(FILE *out, const struct reconciliation *reconciliation,
			const struct reconcile_event *event, const struct zone *zone,
			const struct palette *palette)
{
	int number = 0;

	fprintf(out, "\n%s%s  %s%s\n  %s\n", palette->bold, reconcile_state_names[event->state],
		TEXT_SAFE(event->id), palette->reset,
		TEXT_SAFE(RECONCILE_DETAIL(reconciliation, event)));
	if (event->paid_at != NUMBER_NULL)
		fprintf(out, "  paid       %s\n", TIMESTAMP(event->paid_at, zone));
	if (event->in_log) {
		fprintf(out, "  sent       %s  by the gateway's log",
			TIMESTAMP(event->sent_at, zone));
		if (event->sends > 1)
			fprintf(out, ", first of %lld sends", (long long)event->sends);
		if (*event->log_status)
			fprintf(out, "; last status %s", TEXT_SAFE(event->log_status));
		fputc('\n', out);
	}
	for (const struct reconcile_attempt *each = event->attempts; each; each = each->next)
		print_attempt(out, each, ++number, zone);
	if (event->applied_at != NUMBER_NULL)
		fprintf(out, "  applied    %s\n", TIMESTAMP(event->applied_at, zone));
}

void reconcile_print(FILE *out, const struct reconciliation *reconciliation,
		     const struct zone *zone, bool all)
{
	const struct palette *palette = text_palette(out);

	print_summary(out, reconciliation, zone);
	for (const struct reconcile_event *event = reconciliation->events; event;
	     event = event->hh.next)
		if (all || reconcile_is_problem(event))
			print_event(out, reconciliation, event, zone, palette);
}
