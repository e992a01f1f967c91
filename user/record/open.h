/* Callbacks that have arrived and not yet ended, as a running trace sees them at one moment. */
#pragma once

#include <stddef.h>

#include "base/time.h"
#include "record/record.h"

/* A callback that has been open this long is overdue. */
#define OPEN_OVERDUE_US (2 * SECOND_US)
#define OPEN_LISTED_MAX 128

struct open_callback {
	/*
	 * What its record would be if the trace ended now: `unfinished`, with its age in
	 * `total_us`, and what it has waited for so far. Its `id` is the same at every look, and in
	 * its record.
	 */
	struct record record;
	enum segment stage; /* that it is in now */
	int64_t stage_us;   /* the time that it has spent there */
	bool is_new;	    /* this is the first look that lists it as overdue */
};

/* Takes one open callback, which is valid only during the call. */
typedef void open_callback_sink(void *context, const struct open_callback *open);

/* Only the requests that are judged are among these. */
struct open_callbacks {
	int64_t at;
	int64_t count, overdue;		 /* listed or not */
	int64_t newly_overdue;		 /* since the last look, listed or not */
	int64_t oldest_us;		 /* 0 with none */
	int64_t count_in[SEGMENT_COUNT]; /* by stage */
	/* Oldest first. Where there are too many: the oldest, and those that have just become
	 * overdue. */
	const struct open_callback *list;
	size_t listed;
};
