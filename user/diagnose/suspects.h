/* The replicas and cohorts that are worse than their peers, and the causes of that. */
#pragma once

#include "diagnose/blame.h"
#include "diagnose/cohorts.h"
#include "diagnose/replicas.h"

#define SUSPECTS_MAX 8

struct suspect {
	const struct replica *replica; /* NULL for a cohort */
	struct cohort cohort;
	enum trouble trouble;
	enum outlier outlier;
	/* Its own callbacks and symptoms in the form of a host, so that a host's rules apply. */
	struct host *stand_in;
	struct blame blame;
	bool is_partial; /* there was no room for the details of all of them */
};

static inline const struct replica *suspect_first(const struct suspect *suspect)
{
	return suspect->replica ?: suspect->cohort.first;
}

static inline bool suspect_is(const struct suspect *suspect, enum cohort_kind kind)
{
	return !suspect->replica && suspect->cohort.kind == kind;
}

struct suspects {
	const struct fleet *fleet;
	const struct replicas *replicas; /* settled */
	struct suspect list[SUSPECTS_MAX];
	size_t count;
	int64_t left_out;
};

struct suspects *suspects_find(const struct fleet *fleet, const struct replicas *settled);
void suspects_free(struct suspects *suspects);

/* The suspect that answers for such trouble in this replica, or NULL. */
const struct suspect *suspects_of(const struct suspects *suspects, const struct replica *replica,
				  enum trouble trouble);

/* Whether this host, or stand-in, counts the replica's cases of the symptom. */
bool suspects_concern(const struct suspects *suspects, const struct host *host,
		      const struct replica *replica, enum symptom symptom);

enum node_opinion {
	NODE_UNOPPOSED,
	NODE_UNWITNESSED, /* its replicas' peers on other nodes ran at another time */
	NODE_CLEARED
};

/* What the replicas say to blaming a whole host for a symptom that other hosts have less of. */
enum node_opinion suspects_judge_node(const struct suspects *suspects, const struct host *host,
				      enum symptom symptom);
