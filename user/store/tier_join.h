/* Makes one record of a proxy's, and of the one that another host has of the proxy's try. */
#pragma once

#include "record/record.h"

/* A record that may already have others joined to it. Start `behind_us` at zero. */
struct tier_record {
	struct record record;
	bool is_joined;			  /* its last try is, so `behind_us` counts */
	int64_t behind_us[SEGMENT_COUNT]; /* how much of each segment was on the last hop's host */
};

/*
 * `hop` and `is_last` are as in struct tier_try; join a record's later tries before its earlier
 * ones. `offset_us` is how far the inner host's clock is ahead.
 */
void tier_join(struct tier_record *outer, const struct tier_record *inner, unsigned hop,
	       bool is_last, int64_t offset_us);

/* Gives a request that has no provider or no id those which the inner host found. */
void tier_lend_event(struct callback *outer, const struct callback *inner);
