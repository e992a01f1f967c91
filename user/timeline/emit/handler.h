/* Splits the `handler` segment by what the handler's thread was doing. */
#pragma once

#include "timeline/emit/draft.h"

struct handler_segment {
	uint64_t from_mono_ns, to_mono_ns;
	int64_t download_us; /* the part in which its answer waited for the sender */
	bool is_cut;	     /* the record ends before the app's answer does */
};

/* Fills `handler_us` and `downstream_peer`, if one thread served this request alone. */
void handler_fill(const struct draft *draft, const struct app_request *app,
		  const struct handler_segment *segment);
