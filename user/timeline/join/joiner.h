/* The middle stage's state. */
#pragma once

#include "timeline/emit/emitter.h"

#define THREAD_BUCKETS 1024
#define EVENT_BUCKETS 1024

struct joiner {
	struct model *model;
	struct emitter *emitter;

	uint64_t last_serial, last_number;	     /* pending.c */
	struct edge *due;			     /* pending.c */
	struct edge *by_event[EVENT_BUCKETS];	     /* identity.c */
	struct edge *uncounted;			     /* identity.c */
	struct app_request *threads[THREAD_BUCKETS]; /* threads.c */
	uint64_t checked_mono_ns;		     /* expiry.c */
	struct attempts *attempts;
	uint64_t unbound_probes;
};
