/* Looks at the callbacks that are open now, and tells the sinks. */
#pragma once

#include "collector/drain.h"
#include "collector/sinks.h"

#define PRESENT_INTERVAL_MS 500

/* Starts as all zeroes. */
struct present {
	struct open_callback *list;
};

void present_look(struct present *present, struct drain *drain, struct sinks *sinks);
void present_clear(struct present *present);
