/* Prometheus alert rules over the metrics of metrics/metrics.h. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/percentile.h"
#include "record/record.h"

/* A segment or lag with fewer samples than this gets its default threshold. */
#define RULES_SAMPLES_MIN 200

struct rules_baseline {
	uint64_t callbacks;
	struct percentiles segment[SEGMENT_COUNT], lag[LAG_COUNT];
};

/* Its context is a struct rules_baseline, at first all zeroes. */
record_sink rules_baseline_add;
void rules_baseline_free(struct rules_baseline *baseline);

struct rules_options {
	const char *job; /* written into queries as it is */
	int64_t window_us, for_us;
	bool json;
};

void rules_print(FILE *out, const struct rules_baseline *baseline,
		 const struct rules_options *options);
