/* The percentiles and failure rates of a period that is known to have been good. */
#pragma once

#include "record/record.h"

struct baseline;
struct fleet;

struct baseline *baseline_new(void);
/* Its context is the baseline. */
record_sink baseline_add;
void baseline_free(struct baseline *baseline);

/* Replaces each default limit for which the baseline has enough samples. */
void baseline_set_limits(const struct baseline *baseline, struct fleet *fleet);
