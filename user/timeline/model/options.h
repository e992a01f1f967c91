/* What a timeline is told when it starts. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "provider/provider.h"
#include "record/record.h"

struct kernel_shared;

struct timeline_options {
	const char *host;
	uint64_t run_id;	  /* random; makes record ids unique across hosts and runs */
	const char *const *paths; /* report only these prefixes; all if there are none */
	size_t path_count;
	bool all_requests; /* every request is judged, and so matters as much as a callback */
	size_t bytes_max;  /* 0 for TIMELINE_BYTES_MAX */
	bool has_entry_probe, has_done_probe, has_visible_probe;
	bool has_id_probe;     /* one of them has ,id=argN */
	bool edge_is_proxy;    /* for connections that no process has accepted */
	bool reads_are_unseen; /* the server uses io_uring, or is a 32-bit program */
	bool admits_only_some; /* of the servers on its ports; see record/tenant.h */
	struct provider_set *providers;
	/* Where to tell the kernel side which bytes need no copy. May be NULL. */
	struct kernel_shared *shared;

	void *context;
	/* Wall clock minus monotonic clock, as it stood at that monotonic time. */
	int64_t (*wall_offset_ns)(void *context, uint64_t mono_ns);
	/* Gets callback, mark, connection, unseen and loss records. */
	record_sink *emit;
};
