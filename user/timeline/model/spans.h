/* Stretches of time in which something held, such as a gap in a request's bytes. */
#pragma once

#include <stdint.h>

#define SPANS_MAX 6

/* Starts zeroed. */
struct spans {
	/* Oldest first. Past the limit the two closest are merged, and keep only their sum. */
	struct span {
		uint64_t from_mono_ns, to_mono_ns, length_ns;
	} items[SPANS_MAX];
	unsigned count;
	uint64_t open_mono_ns; /* the start of the one that has not ended, or 0 */
};

/* Does nothing if one is open already. */
void spans_open(struct spans *spans, uint64_t mono_ns);

/* Ends the open one, if any. One that ends no later than it began leaves no trace. */
void spans_close(struct spans *spans, uint64_t mono_ns);

/* How much of the time between these two they cover. The open one has no end. */
uint64_t spans_within(const struct spans *spans, uint64_t from_mono_ns, uint64_t to_mono_ns);

/* The start of the one that this moment lies in or ends; else the moment itself. */
uint64_t spans_start_of(const struct spans *spans, uint64_t mono_ns);

/* Forgets those that had ended before this time. */
void spans_forget(struct spans *spans, uint64_t mono_ns);
