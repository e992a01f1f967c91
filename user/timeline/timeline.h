/*
 * Turns the kernel's events into records. It does no I/O, and takes time as an argument.
 *
 * Each event passes through three stages, and no stage calls one that comes before it:
 *
 *     conn/   follows each connection, and turns its bytes into exchanges
 *     join/   ties the exchanges of one callback together, and decides when its record is due
 *     emit/   makes the records
 *
 * model/ holds the types that they share, and alone allocates and frees them. look/ reads all of
 * them, to tell which callbacks are open. Between events, conn/quiet.h packs the connections that
 * have fallen quiet, and conn/room.h keeps everything within one budget of bytes.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "record/open.h"
#include "record/tenant.h"
#include "timeline/model/options.h"

struct timeline;

struct timeline *timeline_new(const struct timeline_options *options);
void timeline_free(struct timeline *timeline);

/* Takes one event of bpf/events.h, in the ring's order. Any bytes are safe to pass. */
void timeline_event(struct timeline *timeline, const void *bytes, size_t size);

void timeline_tenant(struct timeline *timeline, const struct tenant_news *news);

/* Until when to hold this event back for news of its tenant; or 0. Ask again after any news. */
uint64_t timeline_awaits_until(const struct timeline *timeline, const void *bytes, size_t size);

/* Writes what is due and expires what is old. Every event before `now_mono_ns` has been passed. */
void timeline_tick(struct timeline *timeline, uint64_t now_mono_ns);

/* Writes everything that is still open. */
void timeline_finish(struct timeline *timeline, uint64_t now_mono_ns);

/* Each callback that came after `blind_mono_ns` and before `to_mono_ns` has had its record. */
struct timeline_horizon {
	uint64_t blind_mono_ns, to_mono_ns;
	bool is_held; /* by a request that came at `to_mono_ns`; otherwise that is the present */
};

/* It looks at every connection that is not quiet, so call it only a few times a second. */
struct timeline_horizon timeline_horizon(struct timeline *timeline);

/*
 * Fills in all of `open` but its `at`, with `list` as its list. It changes no record. It goes
 * through every connection that is not quiet, so call it only a few times a second.
 */
void timeline_look(struct timeline *timeline, const struct open_judge *judge,
		   struct open_callback list[OPEN_LISTED_MAX], struct open_callbacks *open);

/* Firings of --entry, --done or --visible that belonged to no single request. */
uint64_t timeline_unbound_probes(const struct timeline *timeline);

/* For tests and benchmarks. */
struct timeline_usage {
	size_t bytes;	       /* that it has allocated, by its own count */
	size_t unpacked_conns; /* no search goes through any others */
	size_t stubs;
};

struct timeline_usage timeline_usage(const struct timeline *timeline);
