/* The sentence beside each event's state. It is written to be read by the provider too. */
#include <stdio.h>

#include "base/text.h"
#include "reconcile/reconcile.h"

static bool was_recording(const struct ledger *ledger, const char *host, int64_t at)
{
	for (size_t i = 0; i < ledger->coverage_count; i++) {
		const struct store_period *period = &ledger->coverage[i];

		if (period->from_at <= at && at <= period->to_at && !strcmp(period->host, host))
			return true;
	}
	return false;
}

static void explain_lost(FILE *out, const struct ledger *ledger, const struct ledger_event *event)
{
	int64_t sent_at = ledger_watched_send_at(ledger, event);
	const struct store_period *period = ledger_period_at(ledger, sent_at);

	fputs("No attempt was seen, though recording was on.", out);
	if (sent_at != event->last_sent_at)
		fputs(" It was off for the last send, which may have arrived.", out);
	if (period->to_at - sent_at < ledger->late_us)
		fprintf(out, " It ended %s after the send.",
			TEXT_DURATION(period->to_at - sent_at));
	for (size_t i = 0; i < ledger->coverage_count; i++) {
		const char *host = ledger->coverage[i].host;

		if ((i && !strcmp(host, ledger->coverage[i - 1].host)) ||
		    was_recording(ledger, host, sent_at))
			continue;
		fprintf(out, " %s was not recording then, and may have had it.", host);
		return;
	}
}

static void explain_late(FILE *out, const struct ledger *ledger, const struct ledger_event *event)
{
	const struct ledger_attempt *first = event->attempts;
	int64_t transit_us = first->arrived_at - event->sent_at;

	if (event->acked_at == NUMBER_NULL)
		fputs("It arrived, but no acknowledgement was seen.", out);
	else
		fprintf(out, "Acknowledged %s after it was sent.",
			TEXT_DURATION(event->acked_at - event->sent_at));
	if (event->stalled) {
		fprintf(out,
			" But another notice with this id was not acknowledged in time; its "
			"first attempt: %s.",
			event->stalled->result);
		return;
	}
	if (transit_us > ledger->late_us)
		fprintf(out, " The first attempt seen arrived %s after the send%s.",
			TEXT_DURATION(transit_us),
			ledger_period_at(ledger, event->sent_at) ? ""
								 : ", at which recording was off");
	if (!first->acked)
		fprintf(out, " First attempt: %s.", first->result);
	else if (event->acked_at - first->arrived_at > transit_us)
		fprintf(out, " The answer took %s of that.",
			TEXT_DURATION(event->acked_at - first->arrived_at));
}

static void explain_acked(FILE *out, const struct ledger *ledger, const struct ledger_event *event)
{
	int64_t delay_us = event->acked_at - event->sent_at;

	fprintf(out, "Acknowledged %s %s the time in the log.",
		TEXT_DURATION(delay_us < 0 ? -delay_us : delay_us),
		delay_us < 0 ? "before" : "after");
	if (delay_us > ledger->late_us)
		fputs(" That time has no seconds, so it may have been late.", out);
	if (event->state == LEDGER_APPLIED_LATE && event->applied_at == NUMBER_NULL)
		fputs(" Its order has not been updated.", out);
	else if (event->state == LEDGER_APPLIED_LATE)
		fprintf(out, " Applied %s later.",
			TEXT_DURATION(event->applied_at - event->acked_at));
	else if (ledger->has_orders && !event->has_order)
		fputs(" The orders file has no row for it.", out);
}

static void explain_clock(FILE *out, const struct ledger_attempt *attempt)
{
	struct ledger_clock clock = ledger_clock_at(attempt->host, attempt->arrived_at);

	if (clock.state == CLOCK_STATE_DRIFTED && clock.offset_us != NUMBER_NULL)
		fprintf(out, " The clock of %s was %s %s; no time here is corrected for that.",
			attempt->host->name, TEXT_DURATION(llabs(clock.offset_us)),
			clock.offset_us < 0 ? "slow" : "fast");
}

char *ledger_detail(char text[LEDGER_DETAIL_SIZE], const struct ledger *ledger,
		    const struct ledger_event *event)
{
	FILE *out = fmemopen(text, LEDGER_DETAIL_SIZE, "w");

	*text = '\0';
	if (!out)
		return text;
	switch (event->state) {
	case LEDGER_LOST:
		explain_lost(out, ledger, event);
		break;
	case LEDGER_LATE:
		explain_late(out, ledger, event);
		break;
	case LEDGER_UNEXPECTED:
		fputs("It arrived, but the gateway's log does not list it.", out);
		break;
	case LEDGER_NOT_COVERED:
		fputs(event->attempts ? "It arrived, but recording ended before its answer was due."
		      : ledger_period_at(ledger, event->last_sent_at)
			      ? "Not seen, but the tracer missed some traffic around then."
			      : "Not seen, but recording was off when it was sent.",
		      out);
		break;
	default:
		explain_acked(out, ledger, event);
	}
	for (const struct ledger_attempt *each = event->attempts; each; each = each->next)
		if (each->unchecked && each->acked_at == event->acked_at) {
			fputs(" The answer's status was good, but its body could not be checked.",
			      out);
			break;
		}
	if (event->in_log && event->attempts)
		explain_clock(out, event->attempts);
	fclose(out);
	return text;
}
