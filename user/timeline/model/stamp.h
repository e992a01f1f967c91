/* Times inside the timeline are nanoseconds on the monotonic clock, and 0 means "not seen". */
#pragma once

#include <stdint.h>

#include "base/number.h"
#include "bpf/events.h"

#define NEVER UINT64_MAX

/* When a thread did something, with that thread's scheduler totals at the time. */
struct stamp {
	uint64_t mono_ns, thread;
	struct thread_times times;
};

static inline uint64_t earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* The time that two stretches, each given by its start and its end, have in common. */
static inline uint64_t overlap_ns(uint64_t a_from, uint64_t a_to, uint64_t b_from, uint64_t b_to)
{
	uint64_t to_mono_ns = earlier(a_to, b_to);

	return to_mono_ns - earlier(later(a_from, b_from), to_mono_ns);
}

static inline uint64_t or_never(uint64_t mono_ns)
{
	return mono_ns ? mono_ns : NEVER;
}

/* The time as a record holds it. */
static inline int64_t wall_us(uint64_t mono_ns, int64_t wall_offset_ns)
{
	return mono_ns ? (int64_t)(mono_ns + (uint64_t)wall_offset_ns) / 1000 : NUMBER_NULL;
}

/* A proxy's question whether the app is there, which waits for a worker as a request does. */
struct ping {
	uint64_t sent_mono_ns, answered_mono_ns; /* as this socket saw them, or 0 */
};
