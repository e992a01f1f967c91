/* What the namer tells the collector of one tenant. See bpf/tenant_events.h. */
#pragma once

#include "record/record.h"

struct tenant_news {
	uint64_t key;
	/* When it was found to have gone, or 0. A later event with its key brings new news. */
	uint64_t gone_mono_ns;
	/* A name is missing that an engine may be about to write. Records wait until this time. */
	uint64_t settles_mono_ns;
	bool is_admitted; /* by the target */
	/* The attacher may admit it later, once it has a name or a relay leads to it. */
	bool may_appeal;
	struct container container;
};
