#include "reconcile/detail.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"

static void explain_lost(FILE *out, const struct reconciliation *reconciliation,
			 const struct reconcile_event *event)
{
	int64_t sent_at = reconcile_watched_send_at(reconciliation, event);
	const struct store_period *period =
		reconcile_hosts_period_at(&reconciliation->hosts, sent_at);
	const char *absent = reconcile_hosts_not_recording(&reconciliation->hosts, sent_at);

	fputs("No attempt was seen, though recording was on.", out);
	if (sent_at != event->last_sent_at)
		fputs(" It was off for the last send, which may have arrived.", out);
	if (period->to_at - sent_at < reconciliation->late_us)
		fprintf(out, " It ended %s after the send.",
			TEXT_DURATION(period->to_at - sent_at));
	if (absent)
		fprintf(out, " %s was not recording then, and may have had it.", absent);
}

static void explain_late(FILE *out, const struct reconciliation *reconciliation,
			 const struct reconcile_event *event)
{
	const struct reconcile_attempt *first = event->attempts;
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
	if (transit_us > reconciliation->late_us)
		fprintf(out, " The first attempt seen arrived %s after the send%s.",
			TEXT_DURATION(transit_us),
			reconcile_hosts_period_at(&reconciliation->hosts, event->sent_at)
				? ""
				: ", at which recording was off");
	if (!first->acked)
		fprintf(out, " First attempt: %s.", first->result);
	else if (event->acked_at - first->arrived_at > transit_us)
		fprintf(out, " The answer took %s of that.",
			TEXT_DURATION(event->acked_at - first->arrived_at));
}

static void explain_acked(FILE *out, const struct reconciliation *reconciliation,
			  const struct reconcile_event *event)
{
	int64_t delay_us = event->acked_at - event->sent_at;

	fprintf(out, "Acknowledged %s %s the time in the log.",
		TEXT_DURATION(delay_us < 0 ? -delay_us : delay_us),
		delay_us < 0 ? "before" : "after");
	if (delay_us > reconciliation->late_us)
		fputs(" That time has no seconds, so it may have been late.", out);
	if (event->state == RECONCILE_APPLIED_LATE && event->applied_at == NUMBER_NULL)
		fputs(" Its order has not been updated.", out);
	else if (event->state == RECONCILE_APPLIED_LATE)
		fprintf(out, " Applied %s later.",
			TEXT_DURATION(event->applied_at - event->acked_at));
	else if (reconciliation->has_orders && !event->has_order)
		fputs(" The orders file has no row for it.", out);
}

static void explain_clock(FILE *out, const struct reconcile_attempt *attempt)
{
	struct reconcile_clock clock = reconcile_host_clock_at(attempt->host, attempt->arrived_at);

	if (clock.state == CLOCK_STATE_DRIFTED && clock.offset_us != NUMBER_NULL)
		fprintf(out, " The clock of %s was %s %s; no time here is corrected for that.",
			attempt->host->name, TEXT_DURATION(llabs(clock.offset_us)),
			clock.offset_us < 0 ? "slow" : "fast");
}

char *reconcile_detail(char text[RECONCILE_DETAIL_SIZE],
		       const struct reconciliation *reconciliation,
		       const struct reconcile_event *event)
{
	FILE *out = memory_checked(fmemopen(text, RECONCILE_DETAIL_SIZE, "w"));

	*text = '\0';
	switch (event->state) {
	case RECONCILE_LOST:
		explain_lost(out, reconciliation, event);
		break;
	case RECONCILE_LATE:
		explain_late(out, reconciliation, event);
		break;
	case RECONCILE_UNEXPECTED:
		fputs("It arrived, but the gateway's log does not list it.", out);
		break;
	case RECONCILE_NOT_COVERED:
		fputs(event->attempts ? "It arrived, but recording ended before its answer was due."
		      : reconcile_hosts_period_at(&reconciliation->hosts, event->last_sent_at)
			      ? "Not seen, but the tracer missed some traffic around then."
			      : "Not seen, but recording was off when it was sent.",
		      out);
		break;
	default:
		explain_acked(out, reconciliation, event);
	}
	for (const struct reconcile_attempt *each = event->attempts; each; each = each->next)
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
