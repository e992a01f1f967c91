/* Finds trouble that several replicas of an app share, and the rest do not. */
#pragma once

#include "diagnose/outliers.h"

enum cohort_kind {
	/* Of one revision or, where names show none, all that were new from some time on. */
	COHORT_VERSION,
	COHORT_NODE,
	COHORT_KIND_COUNT
};

struct cohort {
	enum cohort_kind kind;
	const struct replica *first; /* of those with the trouble */
	struct cohort_sums {
		int64_t replicas, callbacks, troubled;
	} own, others;
	bool is_newer;
	bool is_witnessed; /* the others were seen to do better at the same time */
};

/* The caller sets `kind` and `first`. False unless that is the first of such a cohort. */
bool cohorts_find(const struct fleet *fleet, const struct roster *roster, enum trouble trouble,
		  struct cohort *cohort);

bool cohorts_have(const struct cohort *cohort, const struct replica *replica);
