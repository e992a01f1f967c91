#include "clock/wall.h"

#include <stdlib.h>
#include <string.h>

#include "base/time.h"

#define SAMPLE_TRIES 3
/* Records show microseconds, so a smaller change is no step. */
#define STEP_MIN_NS 1000

struct wall_sample wall_sample_now(void)
{
	struct wall_sample best = {.error_ns = INT64_MAX};

	for (int i = 0; i < SAMPLE_TRIES; i++) {
		int64_t before_ns = time_now_ns(CLOCK_MONOTONIC);
		int64_t wall_ns = time_now_ns(CLOCK_REALTIME);
		int64_t error_ns = (time_now_ns(CLOCK_MONOTONIC) - before_ns + 1) / 2;

		if (error_ns < best.error_ns)
			best = (struct wall_sample){before_ns, wall_ns - before_ns - error_ns,
						    error_ns};
	}
	return best;
}

int64_t wall_history_add(struct wall_history *history, struct wall_sample sample)
{
	int64_t step_ns = 0;

	if (history->count) {
		struct wall_sample *last = &history->samples[history->count - 1];

		step_ns = sample.offset_ns - last->offset_ns;
		if (llabs(step_ns) <= sample.error_ns + last->error_ns + STEP_MIN_NS) {
			/*
			 * No step. Only an imprecise offset is replaced, or noise would shift
			 * the records' times from one round to the next.
			 */
			if (last->error_ns > STEP_MIN_NS && sample.error_ns < last->error_ns / 2) {
				last->offset_ns = sample.offset_ns;
				last->error_ns = sample.error_ns;
			}
			return 0;
		}
	}
	if (history->count == WALL_HISTORY_SIZE)
		memmove(history->samples, history->samples + 1, --history->count * sizeof(sample));
	history->samples[history->count++] = sample;
	return step_ns;
}

int64_t wall_history_offset_ns(const struct wall_history *history, int64_t mono_ns)
{
	size_t i = history->count - 1;

	while (i && history->samples[i].mono_ns > mono_ns)
		i--;
	return history->samples[i].offset_ns;
}
