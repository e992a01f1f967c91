#include "diagnose/fleet.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "record/judge.h"

void fleet_init(struct fleet *fleet)
{
	*fleet = (struct fleet){.max_offset.us = JUDGE_MAX_OFFSET_US,
				.baseline_callbacks = NUMBER_NULL};
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		fleet->limits[i] = (struct limit){.limit_us = catalogue_symptoms[i].limit_us,
						  .share = FINDING_SHARE};
}

void fleet_clear(struct fleet *fleet)
{
	while (fleet->host_count)
		free(fleet->hosts[--fleet->host_count]);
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
	fleet->latest_host = fleet->host_count;
	fleet->hosts[fleet->host_count++] = host;
	return host;
}
