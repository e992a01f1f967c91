/* The latest stretches of time in which processes could not run. The oldest give way. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HISTORY_MAX 4096

struct stretch {
	uint64_t from_mono_ns, to_mono_ns;
	uint32_t tgid;
	uint32_t kind; /* the caller's */
};

/* Starts zeroed. */
struct history {
	struct stretch ring[HISTORY_MAX]; /* in the order of their ends */
	size_t count;			  /* ever added */
};

/* One that touches a recent stretch of the same process and kind becomes part of it. */
void history_add(struct history *history, struct stretch stretch);

/* The stretch that ended last has age 0. NULL past the oldest. */
const struct stretch *history_at(const struct history *history, size_t age);
