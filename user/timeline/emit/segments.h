/* Cuts the time from a callback's arrival to its end into segments. */
#pragma once

#include "timeline/emit/handler.h"
#include "timeline/emit/queue.h"
#include "timeline/emit/stay.h"

/* What was found along the chain, besides the segments. */
struct course {
	const struct app_request *app;	/* NULL if the chain does not reach one */
	uint64_t limit_mono_ns;		/* what the app did after this is no part of the record */
	struct handler_segment handler; /* all 0 if the handler was not reached */
	struct queue_wait queued;	/* its longest wait for a worker */
	struct stay stay;
	/* Where the callback was at the record's end, and since when. */
	enum segment stage;
	uint64_t stage_mono_ns;
};

/* When the callback arrived. Sets `idle_ns` to the sender's silence before that, or to 0. */
uint64_t segments_arrival(const struct exchange *edge, uint64_t *idle_ns);

/* Fills segment_us, total_us, idle_us, gap_us and link. The segments always sum to the total. */
void segments_measure(const struct draft *draft, struct course *course);
