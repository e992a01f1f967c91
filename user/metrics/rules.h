/* Prometheus alert rules over the metrics of `trace` and `probe`. */
#pragma once

#include <stdint.h>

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
};

/* One alert rule, with every text filled in. */
struct rules_alert {
	const char *name, *expr, *hold, *severity, *summary, *description;
	/* These three are NULL unless it has a threshold from the baseline. */
	const char *label, *label_value; /* "segment" and "handler" */
	const char *threshold;		 /* a sentence on where the threshold came from */
};

/* The alert is valid only during the call. */
typedef void rules_visitor(void *context, const struct rules_alert *alert);

void rules_visit(const struct rules_baseline *baseline, const struct rules_options *options,
		 rules_visitor *visit, void *context);
