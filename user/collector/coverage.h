/* Decides which periods a trace covers, and tells the sinks. docs/coverage.md has the rules. */
#pragma once

#include "collector/drain.h"
#include "collector/sinks.h"

#define COVERAGE_INTERVAL_MS 500

struct coverage {
	struct sinks *sinks;
	struct drain *drain;
	int64_t started_mono_us;
	/* The period that is growing, or will once the oldest open request has its record. */
	int64_t from_mono_us, to_mono_us;
	int64_t offset_us;	       /* wall clock minus monotonic, all through that period */
	bool is_told;		       /* the sinks know of it */
	bool is_absent;		       /* some port has no listener */
	bool has_warned, has_recorded; /* of that */
};

void coverage_start(struct coverage *coverage, struct sinks *sinks, struct drain *drain,
		    int64_t started_at);

/* Says so if the server has just gone, or come. It costs little, so call it often. */
void coverage_check_presence(struct coverage *coverage);

/* Ends the period where it has got to. The next one starts now. */
void coverage_interrupt(struct coverage *coverage);

/* Reports the sinks' losses, and extends the period as far as the records are complete. */
void coverage_update(struct coverage *coverage, bool is_last);
