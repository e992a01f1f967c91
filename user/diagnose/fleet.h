/* The hosts of one diagnosis, and the limits by which they are judged. */
#pragma once

#include "diagnose/host.h"

#define FLEET_HOSTS_MAX 512
#define FINDING_SHARE 0.05
#define BASELINE_SAMPLES_MIN 20

struct limit {
	int64_t limit_us;
	int64_t usual_us, usual_p95_us; /* the baseline's p50 and p95, or 0 */
	double share;			/* of the population, that makes a finding */
	bool from_baseline;
};

struct fleet {
	struct host *hosts[FLEET_HOSTS_MAX];
	size_t host_count, latest_host;
	int64_t left_out; /* records of hosts past FLEET_HOSTS_MAX */
	struct max_offset max_offset;
	struct limit limits[SYMPTOM_COUNT];
	int64_t usual_handler_us[HANDLER_PART_COUNT];
	int64_t baseline_callbacks; /* null with no baseline */
};

/* No hosts, and the default limits. */
void fleet_init(struct fleet *fleet);
void fleet_clear(struct fleet *fleet);

/* Adds the host if it is new, and sets latest_host to its index. NULL when the fleet is full. */
struct host *fleet_find_host(struct fleet *fleet, const char *name);
