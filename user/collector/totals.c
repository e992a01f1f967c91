#include "collector/totals.h"

static void add_callback(struct summary_totals *totals, const struct callback *callback)
{
	totals->callbacks++;
	totals->unanswered += callback->outcome != OUTCOME_ANSWERED;
	totals->ambiguous += callback->link == LINK_AMBIGUOUS;
	percentiles_add(&totals->total_us, callback->total_us);
	for (int i = 0; i < SEGMENT_COUNT; i++)
		if (callback->segment_us[i] != NUMBER_NULL)
			percentiles_add(&totals->segment_us[i], callback->segment_us[i]);
}

void totals_add(struct summary_totals *totals, const struct record *record)
{
	switch (record->type) {
	case RECORD_CALLBACK:
		add_callback(totals, &record->callback);
		break;
	case RECORD_CONNECTION:
		totals->failed_connections += record->connection.count;
		break;
	case RECORD_LOSS:
		totals->lost_events += record->loss.events;
		break;
	case RECORD_UNSEEN:
		totals->unseen = *record;
		if (record->unseen.count > 0)
			totals->unseen_connections += record->unseen.count;
		break;
	case RECORD_CLOCK:
		totals->clock = *record;
		/* The summary gives the clock's state, which notice_format omits for a step. */
		totals->clock.clock.step_us = NUMBER_NULL;
		break;
	default:
		break;
	}
}

void totals_free(struct summary_totals *totals)
{
	for (int i = 0; i < SEGMENT_COUNT; i++)
		percentiles_free(&totals->segment_us[i]);
	percentiles_free(&totals->total_us);
}

void totals_fill(const struct summary_totals *totals, struct summary *summary)
{
	summary->callbacks = totals->callbacks;
	summary->ambiguous = totals->ambiguous;
	summary->lost_events = totals->lost_events;
	summary->unseen_connections = totals->unseen_connections;
}
