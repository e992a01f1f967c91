/* The series that show callbacks hanging: those that are open now, and those that timed out. */
#pragma once

#include "metrics/exposition.h"
#include "record/earlier.h"
#include "record/open.h"

/* All zeroes has seen none. */
struct hangs {
	int64_t open, oldest_us, earlier;
	int64_t open_in[SEGMENT_COUNT], oldest_us_in[SEGMENT_COUNT];
	uint64_t failures_in[SEGMENT_COUNT];
};

void hangs_look(struct hangs *hangs, const struct open_callbacks *open,
		const struct earlier_requests *earlier);
/* Takes each request that is judged, once it has ended. */
void hangs_add(struct hangs *hangs, const struct callback *request);
/* Clears the counters. What is open stays so. */
void hangs_narrow(struct hangs *hangs);
void hangs_write(const struct hangs *hangs, struct exposition *page);
