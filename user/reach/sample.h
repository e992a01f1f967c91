/* What one try of `probe` measured. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "record/record.h"

enum reach_phase {
	REACH_DNS,
	REACH_TCP,
	REACH_TLS,
	REACH_WAIT,
	REACH_PHASE_COUNT
};

extern const char *const reach_phase_names[];

/* What the try did not get as far as is NUMBER_NULL or TRUTH_NULL. */
struct reach_sample {
	bool ok; /* the try found no problem */
	int64_t status;
	enum truth chain_ok;
	int64_t phase_us[REACH_PHASE_COUNT], total_us;
};
