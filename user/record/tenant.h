/* What the namer tells the collector of one tenant. See bpf/tenant_events.h. */
#pragma once

#include "record/record.h"

struct tenant_news {
	uint64_t key;
	/* If set, it is the only news: no event from after this time has the key untold. */
	uint64_t gone_mono_ns;
	/* A name is missing that an engine may be about to write. Records wait until this time. */
	uint64_t settles_mono_ns;
	bool is_admitted; /* by the target */
	struct container container;
};
