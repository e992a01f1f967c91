/*
 * --slow for JSON Lines: keeps the slow and the failed requests, and makes the lines say that the
 * rest are missing, so that no reader takes them for all of the traffic.
 */
#pragma once

#include "record/record.h"

/* Says on stderr what is left out, of the table as well. Silent for 0. */
void slow_announce(int64_t slow_us);

struct slow_filter;

struct slow_filter *slow_filter_new(int64_t slow_us);
/* Takes NULL. */
void slow_filter_free(struct slow_filter *filter);

/* Whether the record is to be printed. A mark is, if its callback was. */
bool slow_filter_keeps(struct slow_filter *filter, const struct record *record);

/*
 * Gives the `loss` record that counts the requests left out since the last one. False if there are
 * none, or if the last one is recent and the trace goes on.
 */
bool slow_filter_take_count(struct slow_filter *filter, int64_t now_mono_us, bool is_last,
			    struct record *loss);

/* Makes a clock or summary record state an empty period. A null one would claim the whole trace. */
void slow_disclaim_coverage(struct record *record);
