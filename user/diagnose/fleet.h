/* The hosts of one diagnosis, and the limits by which they are judged. */
#pragma once

#include "base/zone.h"
#include "diagnose/host.h"
#include "record/sorter.h"

#define FLEET_HOSTS_MAX 512
#define BASELINE_SAMPLES_MIN 20

struct fleet {
	struct host *hosts[FLEET_HOSTS_MAX];
	size_t host_count, latest_host;
	size_t history_size; /* of each tally, in buckets */
	int64_t left_out;    /* records of hosts past FLEET_HOSTS_MAX */
	enum scope scope;
	const struct zone *zone; /* of the times in sentences; NULL is UTC */
	bool are_all_open; /* its callbacks have not ended, so nothing is said of how they did */
	struct max_offset max_offset;
	struct limits limits; /* of a whole host, and of a channel that the baseline lacks */
	struct channels baseline_channels;
	struct limits channel_limits[CHANNELS_MAX]; /* by the place in baseline_channels */
	int64_t baseline_callbacks;		    /* null with no baseline */
};

/* Where a callback is counted. */
struct place {
	uint16_t host;
	uint8_t channel;
};

/* No hosts, and the default limits. */
void fleet_init(struct fleet *fleet);
void fleet_clear(struct fleet *fleet);

/*
 * A copy to conclude from, with the hosts in the order of their names, so that ties do not go to
 * whichever was read first. It shares the hosts, so free() it without clearing it.
 */
struct fleet *fleet_sorted(const struct fleet *fleet);

/* NULL if it has none of that name. */
const struct host *fleet_host_named(const struct fleet *fleet, const char *name);

/* Adds the host if it is new, and sets latest_host to its index. NULL when the fleet is full. */
struct host *fleet_find_host(struct fleet *fleet, const char *name);

/* The callback's channel on the latest host. Its tally is made if it is new. */
struct place fleet_place(struct fleet *fleet, const struct callback *callback);

/* "callback", or "request" where more than callbacks are judged. */
static inline const char *fleet_noun(const struct fleet *fleet)
{
	return fleet->scope == SCOPE_CALLBACKS ? "callback" : "request";
}
