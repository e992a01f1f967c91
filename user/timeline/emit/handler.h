/* Splits the `handler` segment by what its thread was doing, and names what it waited for. */
#pragma once

#include "timeline/calls/calls.h"
#include "timeline/emit/draft.h"

struct handler_segment {
	uint64_t from_mono_ns, to_mono_ns;
	int64_t download_us; /* the part in which its answer waited for the sender */
	bool is_cut;	     /* the record ends before the app's answer does */
	bool has_loop_alone; /* its own work blocked a shared event loop for nearly all of it */
};

/* Fills `handler_us`, if one thread served this request alone, and the `downstream_` fields. */
void handler_fill(const struct draft *draft, struct calls *calls, const struct app_request *app,
		  const struct handler_segment *segment, struct calls_account account);
