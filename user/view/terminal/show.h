/* The output of `show`: one event's attempts, which are callbacks sorted by arrival. */
#pragma once

#include <stdio.h>

#include "base/zone.h"
#include "record/record.h"

/* `count` is 1 or more. */
void waterfall_print(FILE *out, const struct record *attempts, size_t count,
		     const struct zone *zone);

void waterfall_print_json(FILE *out, const char *event_id, const struct record *attempts,
			  size_t count);
