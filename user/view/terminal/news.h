/* Decides what of the present gets a live line, so that a hang shows at once and never scrolls. */
#pragma once

#include "view/terminal/live.h"

/* Lines about single callbacks: this many at once, and then one in each period. */
#define NEWS_BURST 10
#define NEWS_PERIOD_US (3 * SECOND_US)

/* What has been said of one overdue callback. */
struct news_item {
	uint64_t key;
	uint64_t said, seen; /* hashes of its stage and wait: at its last line, and the last look */
	int64_t remind_at_age_us;
	unsigned changes;
	bool is_summed; /* there was no room for its line, so it counts only in the crowd's */
};

/* Set the first two, and zero the rest. */
struct news {
	struct live live;
	int64_t slow_us; /* a younger callback gets no line */

	struct news_item items[OPEN_LISTED_MAX];
	size_t item_count;
	int64_t spent_until_mono_us; /* each line of the allowance moves this on by a period */
	int64_t crowd_due_mono_us, crowd_gap_us;
	bool has_told_fault;
};

/* Takes each look. */
void news_tell_open(struct news *news, const struct open_callbacks *open, int64_t now_mono_us);
/* Takes a verdict that has changed. */
void news_tell_verdict(struct news *news, int64_t at, const struct running_verdict *running);
