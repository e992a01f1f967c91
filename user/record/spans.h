/* A callback's segments in time order, for waterfalls and OTLP spans. */
#pragma once

#include <stddef.h>

#include "record/record.h"

struct span {
	enum segment segment;
	int64_t start_us; /* after arrived_at */
	int64_t duration_us;
};

/* Lays the observed segments end to end, in the order in which they ran. Returns how many. */
size_t spans_lay_out(const struct callback *callback, struct span spans[SEGMENT_COUNT]);
