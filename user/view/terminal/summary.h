/* What a trace has seen, for its closing summary. All zeroes is an empty tally. */
#pragma once

#include "base/percentile.h"
#include "base/text.h"
#include "record/record.h"

struct tally {
	struct percentiles segments[SEGMENT_COUNT], total;
	int64_t callbacks, unanswered, ambiguous;
	int64_t lost_events, failed_connections, unseen_connections;
	struct record unseen, clock; /* the latest of each; their type is 0 until one comes */
};

void tally_add(struct tally *tally, const struct record *record);
void tally_free(struct tally *tally);

/* Fills in the counts that records give. */
void tally_count(const struct tally *tally, struct summary *summary);

void tally_print(FILE *out, const struct tally *tally, const struct summary *summary,
		 int64_t elapsed_us, const struct palette *palette);
