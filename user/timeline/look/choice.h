/* Chooses which of the open callbacks to list, where there are too many. */
#pragma once

#include "record/open.h"
#include "timeline/model/exchange.h"

/* What a look keeps of each open request until it has chosen. */
struct glimpse {
	uint64_t conn_id;
	struct exchange *exchange; /* NULL if it has to be sketched, or unpacked */
	uint64_t arrived_mono_ns;
	uint32_t channel; /* a hash of its provider and path */
	uint32_t unlisted, unlisted_overdue;
	uint8_t stage;
	bool is_overdue, is_new, is_likely, is_listed, is_packed;
};

/* Takes them oldest first. Sets `is_listed` and the counts of those that are not. */
void choice_make(struct glimpse *glimpses, size_t count);
