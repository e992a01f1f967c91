#include "report/event.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/time.h"

static void add_attempt(void *context, const struct record *record)
{
	struct report_event *event = context;

	if (record->callback.arrived_at == NUMBER_NULL || event->count == REPORT_EVENT_ATTEMPTS_MAX)
		event->left_out++;
	else
		*ARRAY_PUSH(event->attempts, event->count) = *record;
}

static int by_arrival(const void *left, const void *right)
{
	const struct record *a = left, *b = right;

	return time_compare(&a->callback.arrived_at, &b->callback.arrived_at);
}

bool report_event_read(struct report_event *event, struct store *store)
{
	const struct store_query query = {.event_id = event->id};

	store_join_tiers(store, &query);
	if (!store_scan(store, &query, add_attempt, event))
		return false;
	if (event->count)
		qsort(event->attempts, event->count, sizeof(*event->attempts), by_arrival);
	return true;
}

void report_event_clear(struct report_event *event)
{
	free(event->attempts);
	*event = (struct report_event){0};
}
