#include "view/terminal/reconcile.h"

#include "base/text.h"
#include "base/timestamp.h"
#include "reconcile/detail.h"
#include "reconcile/notes.h"
#include "reconcile/words.h"

#define PERIODS_SHOWN 20

static void print_summary(FILE *out, const struct reconciliation *reconciliation,
			  const struct zone *zone)
{
	struct reconcile_notes notes;

	for (int state = 0; state < RECONCILE_STATE_COUNT; state++) {
		fprintf(out, "%8lld  %-13s ", (long long)reconciliation->counts[state],
			reconcile_state_names[state]);
		fprintf(out, reconcile_words(reconciliation)->meanings[state],
			TEXT_DURATION(reconciliation->late_us));
		fputc('\n', out);
	}
	reconcile_notes(&notes, reconciliation);
	for (size_t i = 0; i < notes.count; i++)
		fprintf(out, "\n%s\n", notes.texts[i]);
	fputs("\nArrivals were stamped in the receiving host's kernel. Recording was on:\n", out);
	for (size_t i = 0; i < reconciliation->hosts.coverage_count && i < PERIODS_SHOWN; i++)
		fprintf(out, "  %s to %s  %s\n",
			TIMESTAMP(reconciliation->hosts.coverage[i].from_at, zone),
			TIMESTAMP(reconciliation->hosts.coverage[i].to_at, zone),
			TEXT_SAFE(reconciliation->hosts.coverage[i].host));
	if (reconciliation->hosts.coverage_count > PERIODS_SHOWN)
		fprintf(out, "  and in %s, which --json lists\n",
			TEXT_COUNT(reconciliation->hosts.coverage_count - PERIODS_SHOWN,
				   "more period"));
	if (!reconciliation->hosts.coverage_count)
		fputs("  never\n", out);
}

static void print_attempt(FILE *out, const struct reconcile_attempt *attempt, size_t number,
			  const struct zone *zone)
{
	struct reconcile_clock clock = reconcile_host_clock_at(attempt->host, attempt->arrived_at);

	fprintf(out, "  attempt %-2zu %s  from %s: %s\n", number,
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

static void print_row(FILE *out, const struct reconciliation *reconciliation,
		      const struct reconcile_event *event, const struct zone *zone)
{
	const struct reconcile_words *words = reconcile_words(reconciliation);
	bool is_log = reconcile_clock(reconciliation) == BILL_CLOCK_SEND;

	for (enum id_kind kind = ID_PAYMENT; kind < ID_KIND_COUNT; kind++) {
		const char *id = reconcile_event_id(event, kind);

		if (*id && strcmp(id, event->id) != 0)
			fprintf(out, "  %-10s %s\n", id_kind_names[kind], TEXT_SAFE(id));
	}
	if (event->paid_at != NUMBER_NULL && reconcile_clock(reconciliation) != BILL_CLOCK_PAYMENT)
		fprintf(out, "  paid       %s\n", TIMESTAMP(event->paid_at, zone));
	if (event->listed_at == NUMBER_NULL || (event->order == event && event->notices))
		return;
	fprintf(out, "  %-10s %s  by %s", words->label, TIMESTAMP(event->listed_at, zone),
		words->file);
	if (is_log && event->rows > 1)
		fprintf(out, ", first of %lld sends", (long long)event->rows);
	if (*event->log_status)
		fprintf(out, "; %sstatus %s", is_log ? "last " : "", TEXT_SAFE(event->log_status));
	fputc('\n', out);
}

static void print_event(FILE *out, const struct reconciliation *reconciliation,
			const struct reconcile_event *event, const struct zone *zone,
			const struct palette *palette)
{
	fprintf(out, "\n%s%s  %s%s\n  %s\n", palette->bold, reconcile_state_names[event->state],
		TEXT_SAFE(event->id), palette->reset,
		TEXT_SAFE(RECONCILE_DETAIL(reconciliation, event)));
	print_row(out, reconciliation, event, zone);
	for (const struct reconcile_notice *notice = event->notices; notice;
	     notice = notice->next) {
		const char *id =
			strcmp(notice->ids[ID_EVENT], event->id) ? notice->ids[ID_EVENT] : "";

		if (*notice->type || *id)
			fprintf(out, "  notice     %s%s%s\n", TEXT_SAFE(id),
				*notice->type && *id ? "  " : "", TEXT_SAFE(notice->type));
		for (size_t i = 0; i < notice->attempt_count; i++)
			print_attempt(out, notice->attempts[i], i + 1, zone);
	}
	if (event->applied_at != NUMBER_NULL)
		fprintf(out, "  applied    %s\n", TIMESTAMP(event->applied_at, zone));
}

void reconcile_print(FILE *out, const struct reconciliation *reconciliation,
		     const struct zone *zone, bool all)
{
	const struct palette *palette = text_palette(out);

	print_summary(out, reconciliation, zone);
	for (size_t i = 0; i < reconciliation->event_count; i++)
		if (all || reconcile_is_problem(reconciliation->events[i]))
			print_event(out, reconciliation, reconciliation->events[i], zone, palette);
}
