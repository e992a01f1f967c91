/* Whether a replica's worst episode is its own fault, and beyond chance. */
#pragma once

#include <stddef.h>

#include "diagnose/fleet.h"
#include "diagnose/replica.h"

/* How many times worse than its peers a host or a replica must be. */
#define OUTLIER_RATIO 3
#define OUTLIER_TROUBLED_MIN 5

/* The replicas of a diagnosis, by slot. A free slot is NULL. */
struct roster {
	struct replica **slots;
	size_t count;
	int64_t forgotten_callbacks; /* of those that have given up their slots */
};

enum outlier {
	OUTLIER_NONE,
	OUTLIER_LONE, /* worse than its peers on other nodes, with too few on its own to tell */
	OUTLIER_SURE
};

enum outlier outliers_judge(const struct fleet *fleet, const struct roster *roster,
			    const struct replica *replica, enum trouble trouble);

/* Whether its node had been taking callbacks for long before this replica took one. */
bool outliers_is_new(const struct fleet *fleet, const struct replica *replica);

/* Whether its peers went on taking callbacks for long after its last. */
bool outliers_has_left(const struct roster *roster, const struct replica *replica);

/* Whether it was new, and had such trouble only at first. */
bool outliers_was_cold(const struct fleet *fleet, const struct replica *replica,
		       enum trouble trouble);

/* Whether it failed only as it left, and so did others of its app, as in a careless rollout. */
bool outliers_left_badly(const struct roster *roster, const struct replica *replica,
			 enum trouble trouble);

static inline bool outliers_are_peers(const struct replica *replica, const struct replica *other)
{
	return other && other != replica && other->workload.app == replica->workload.app;
}
