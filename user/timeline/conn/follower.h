/* The first stage's state. */
#pragma once

#include "timeline/join/joiner.h"

struct follower {
	struct model *model;
	struct joiner *joiner;
	struct emitter *emitter;

	size_t bytes_max; /* for the model's `bytes` */
	/* Packets whose socket is not known yet. */
	struct early_flow {
		uint64_t flow;
		bool is_traced; /* its socket is known to be on the traced path */
		struct arrivals arrivals;
	} early_flows[EARLY_FLOWS];
};
