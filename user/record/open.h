/* Callbacks that have arrived and not yet ended, as a running trace sees them at one moment. */
#pragma once

#include <stddef.h>

#include "base/time.h"
#include "record/holdups.h"
#include "record/sorter.h"

/* A callback that has been open this long is overdue. */
#define OPEN_OVERDUE_US (2 * SECOND_US)
#define OPEN_LISTED_MAX 128

/*
 * What a callback waits on at this moment. holdups_name() on its record names that. The record's
 * other holdups, and all of them where `us` is 0, only say where its time has gone so far.
 */
struct open_holdup {
	int64_t us; /* for which this wait has lasted; 0 where none is known */
	enum holdup holdup;
	enum evidence evidence;
	/*
	 * It has made no call itself. Requests like it wait for the peer, and it seems to wait for
	 * their connections or their threads.
	 */
	bool is_behind_others;
};

struct open_callback {
	/*
	 * Its record so far: `unfinished`, with its age in `total_us`. Its `id` is the same at
	 * every look, and in its final record.
	 */
	struct record record;
	int64_t stage_us; /* the time that it has spent in `stage` */
	struct open_holdup now;
	enum segment stage; /* that it is in now */
	bool is_new;	    /* this is the first look that finds it overdue */
	/* Something speaks for its being a callback; see sorter_is_likely. */
	bool is_likely;
	/* On the oldest of a provider and path: how many more of theirs are open and not listed. */
	int64_t unlisted, unlisted_overdue;
};

/* What decides which of the open requests are callbacks. */
struct open_judge {
	enum scope scope;
	const struct sorter *sorter;
};

/* docs/inside.md says which requests are among these. */
struct open_callbacks {
	int64_t at;
	int64_t count, overdue; /* listed or not, as are all these figures */
	int64_t newly_overdue;	/* since the last look */
	int64_t oldest_us;	/* 0 with none */
	int64_t count_in[SEGMENT_COUNT], overdue_in[SEGMENT_COUNT]; /* by stage */
	int64_t oldest_likely_us_in[SEGMENT_COUNT];
	/*
	 * Oldest first. Where there are too many: the oldest, those that have just become overdue,
	 * and the oldest of each provider and path.
	 */
	const struct open_callback *list;
	size_t listed;
};
