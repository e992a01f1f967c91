/* All that `top` shows at one moment. It holds no pointer that the display could not follow. */
#pragma once

#include "diagnose/verdict.h"
#include "record/earlier.h"
#include "record/open.h"
#include "top/ledger.h"

/* Slow or failed callbacks have places of their own, so that quick ones cannot push them out. */
#define FRAME_RECENT_EACH 32
#define FRAME_RECENT_MAX (2 * FRAME_RECENT_EACH + 1)
#define FRAME_NOTICES_MAX 32

struct frame {
	int64_t at;
	int64_t window_us; /* that the rows cover; it is shorter in a trace's first minute */
	char host[RECORD_HOST_SIZE], ports[128];
	enum scope scope;
	int64_t slow_us; /* --slow, or 0 */

	/* It has no zone. Its findings' `meaning` is a constant, which a forked process has too. */
	struct verdict verdict;
	int64_t verdict_from_at, verdict_changed_at;

	struct ledger_rows paths, peers; /* each in the order in which it is shown */

	struct clock_record clock; /* the latest; its state is null before the first */
	int64_t lost_events, failed_connections, unseen_connections; /* since the start */

	struct earlier_requests earlier;
	int64_t open_count, overdue_count; /* listed or not */
	size_t open_listed, recent_count, notice_count;
	struct open_callback open[OPEN_LISTED_MAX]; /* oldest first */
	struct record recent[FRAME_RECENT_MAX];	    /* in no order */
	struct record notices[FRAME_NOTICES_MAX];   /* records of other types, newest first */
};
