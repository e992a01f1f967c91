#include "diagnose/fleet.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "record/judge.h"

void fleet_init(struct fleet *fleet)
{
	*fleet = (struct fleet){.history_size = HISTORY_BUCKETS,
				.max_offset.us = JUDGE_MAX_OFFSET_US,
				.baseline_callbacks = NUMBER_NULL};
	limits_set_defaults(&fleet->limits);
}

void fleet_clear(struct fleet *fleet)
{
	while (fleet->host_count) {
		struct host *host = fleet->hosts[--fleet->host_count];

		for (size_t i = 0; i < host->channels.count; i++)
			tally_free(host->tallies[i]);
		tally_free(host_whole(host));
		free(host);
	}
}

static int compare_hosts(const void *a, const void *b)
{
	return strcmp((*(struct host *const *)a)->name, (*(struct host *const *)b)->name);
}

struct fleet *fleet_sorted(const struct fleet *fleet)
{
	struct fleet *copy = memory_checked(malloc(sizeof(*copy)));

	*copy = *fleet;
	qsort(copy->hosts, copy->host_count, sizeof(struct host *), compare_hosts);
	return copy;
}

const struct host *fleet_host_named(const struct fleet *fleet, const char *name)
{
	for (size_t i = 0; i < fleet->host_count; i++)
		if (!strcmp(fleet->hosts[i]->name, name))
			return fleet->hosts[i];
	return NULL;
}

struct host *fleet_find_host(struct fleet *fleet, const char *name)
{
	for (size_t i = 0, at = fleet->latest_host; i < fleet->host_count; i++) {
		if (!strcmp(fleet->hosts[at]->name, name)) {
			fleet->latest_host = at;
			return fleet->hosts[at];
		}
		at = (at + 1) % fleet->host_count;
	}
	if (fleet->host_count == FLEET_HOSTS_MAX)
		return NULL;

	struct host *host = memory_checked(calloc(1, sizeof(*host)));

	snprintf(host->name, sizeof(host->name), "%s", name);
	host->tallies[CHANNELS_MAX] = tally_new(&fleet->limits, fleet->history_size);
	fleet->latest_host = fleet->host_count;
	fleet->hosts[fleet->host_count++] = host;
	return host;
}

struct place fleet_place(struct fleet *fleet, const struct callback *callback)
{
	struct host *host = fleet->hosts[fleet->latest_host];
	size_t channel = channels_place(&host->channels, callback);

	if (!host->tallies[channel]) {
		size_t usual =
			channels_find(&fleet->baseline_channels, &host->channels.list[channel]);

		host->tallies[channel] = tally_new(usual < fleet->baseline_channels.count
							   ? &fleet->channel_limits[usual]
							   : &fleet->limits,
						   fleet->history_size);
	}
	return (struct place){fleet->latest_host, channel};
}
