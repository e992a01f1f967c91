/*
 * The lines of `trace` about the present: open callbacks, and the running verdict. Each starts with
 * "live", where a row starts with its time, and is safe for a terminal.
 */
#pragma once

#include "base/zone.h"
#include "diagnose/running.h"
#include "record/open.h"

#define LIVE_WIDTH_MAX 400

struct live {
	const struct zone *zone;
	int width; /* past which a line is continued on the next; at most LIVE_WIDTH_MAX */
	/* Takes a line without its newline. A heading is the first line of a piece of news. */
	void (*say)(void *context, const char *line, bool is_heading);
	void *context;
};

/* `is_again`: this callback has had a line before. */
void live_say_open(const struct live *live, int64_t at, const struct open_callback *open,
		   bool is_again);

/* Sums up all the overdue callbacks, where they are too many to have a line each. */
void live_say_crowd(const struct live *live, const struct open_callbacks *open);

/* With the first sentences of its evidence and of its next step. */
void live_say_verdict(const struct live *live, int64_t at, const struct running_verdict *running);
