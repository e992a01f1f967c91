#include "report/loss.h"

#include "record/judge.h"

struct tally {
	int64_t until_at;
	struct report_losses *losses;
};

static void add_loss(void *context, const struct record *record)
{
	const struct tally *tally = context;
	const struct loss *loss = &record->loss;
	int64_t from_at = loss->from_at == NUMBER_NULL ? loss->at : loss->from_at;

	if (loss->events <= 0 || from_at >= tally->until_at)
		return;
	if (judge_is_purge(record))
		tally->losses->erased_callbacks += (double)loss->events;
	else
		tally->losses->events += (double)(loss->events - judge_lost_others(loss));
}

bool report_count_lost(struct store *store, const struct store_query *range,
		       struct report_losses *losses)
{
	/* A record from after the range may tell of a loss that began within it. */
	const struct store_query query = {.since_at = range->since_at,
					  .types = STORE_TYPE(RECORD_LOSS)};
	struct tally tally = {range->until_at ?: INT64_MAX, losses};

	*losses = (struct report_losses){0};
	return store_scan(store, &query, add_loss, &tally);
}

void report_warn_of_losses(const struct report_losses *losses, complaint *warn)
{
	if (losses->events > 0)
		warn("warning: the tracer lost %.0f events, so callbacks may be missing",
		     losses->events);
	if (losses->erased_callbacks > 0)
		warn("warning: purge erased %.0f callback%s from about this time, which the report "
		     "leaves out",
		     losses->erased_callbacks, losses->erased_callbacks > 1 ? "s" : "");
}
