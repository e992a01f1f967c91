#include "diagnose/cohorts.h"

#include <sys/param.h>

#define TROUBLED_SHARE 0.1
#define TROUBLED_MIN 8
#define CALLBACKS_MIN 3
#define OTHERS_RATIO 5

static bool is_kin(const struct cohort *cohort, const struct replica *replica)
{
	const struct replica *first = cohort->first;

	return replica->workload.app == first->workload.app &&
	       (cohort->kind == COHORT_NODE
			? replica->node_key == first->node_key
			: replica->workload.revision == first->workload.revision);
}

/* Whether nothing but their age tells its replicas from the others. */
static bool is_by_age(const struct cohort *cohort)
{
	return cohort->kind == COHORT_VERSION && !cohort->first->workload.revision;
}

bool cohorts_have(const struct cohort *cohort, const struct replica *replica)
{
	return is_kin(cohort, replica) &&
	       (!is_by_age(cohort) || replica->first_at >= cohort->first->first_at);
}

static bool is_troubled(const struct fleet *fleet, const struct replica *replica,
			enum trouble trouble)
{
	int64_t troubled = replica->standings[trouble].troubled;

	return troubled > 1 && (double)troubled >= TROUBLED_SHARE * (double)replica->settled &&
	       !outliers_was_cold(fleet, replica, trouble);
}

static bool is_first(const struct fleet *fleet, const struct roster *roster, enum trouble trouble,
		     const struct cohort *cohort)
{
	const struct replica *first = cohort->first;

	for (size_t i = 0; i < roster->count; i++) {
		const struct replica *other = roster->slots[i];

		if (is_kin(cohort, other) &&
		    (other->first_at < first->first_at ||
		     (other->first_at == first->first_at && other->key < first->key)) &&
		    is_troubled(fleet, other, trouble))
			return false;
	}
	return true;
}

/* What decides whether a cohort is to blame, besides its sums. */
struct census {
	int64_t troubled, untroubled; /* of its replicas */
	struct echo others;
	int64_t others_first_at;
	bool has_other_nodes, has_neighbours;
};

static void count_replica(const struct fleet *fleet, const struct replica *replica,
			  enum trouble trouble, struct cohort *cohort, struct census *census)
{
	const struct standing *standing = &replica->standings[trouble];
	const struct echo *echo = cohort->kind == COHORT_NODE ? &standing->far : &standing->elders;
	const struct replica *first = cohort->first;
	bool is_own = cohorts_have(cohort, replica);
	struct cohort_sums *sums = is_own ? &cohort->own : &cohort->others;

	sums->replicas++;
	sums->callbacks += replica->settled;
	sums->troubled += standing->troubled;
	if (!is_own) {
		census->others_first_at = MIN(census->others_first_at, replica->first_at);
		census->has_neighbours |= replica->node_key == first->node_key;
		return;
	}
	census->has_other_nodes |= replica->node_key != first->node_key;
	if (is_troubled(fleet, replica, trouble))
		census->troubled++;
	else
		census->untroubled += replica->settled >= CALLBACKS_MIN;
	/* By age, a later replica's elders are in the cohort too. */
	if (!is_by_age(cohort) || replica == first) {
		census->others.count += echo->count;
		census->others.alike += echo->alike;
	}
}

static double share_of(const struct cohort_sums *sums)
{
	return (double)sums->troubled / (double)MAX(sums->callbacks, 1);
}

bool cohorts_find(const struct fleet *fleet, const struct roster *roster, enum trouble trouble,
		  struct cohort *cohort)
{
	const struct replica *first = cohort->first;
	struct census census = {.others_first_at = INT64_MAX};

	if (!is_troubled(fleet, first, trouble) || !is_first(fleet, roster, trouble, cohort) ||
	    outliers_left_badly(roster, first, trouble))
		return false;
	for (size_t i = 0; i < roster->count; i++)
		if (roster->slots[i]->workload.app == first->workload.app &&
		    roster->slots[i]->settled)
			count_replica(fleet, roster->slots[i], trouble, cohort, &census);

	double share = share_of(&cohort->own);

	if (census.troubled < 2 || census.untroubled * 3 > census.troubled ||
	    cohort->own.troubled < TROUBLED_MIN ||
	    (double)cohort->others.callbacks * share < TROUBLED_MIN ||
	    share_of(&cohort->others) * OTHERS_RATIO > share ||
	    census.others.alike * OUTLIER_RATIO > share * census.others.count)
		return false;
	cohort->is_witnessed = census.others.count >= OUTLIER_TROUBLED_MIN;
	if (cohort->kind == COHORT_NODE)
		return cohort->is_witnessed;
	cohort->is_newer =
		census.others_first_at < first->first_at && outliers_is_new(fleet, first);
	/* A version that is all of one node, and only that, is taken for the node. */
	return (census.has_other_nodes || census.has_neighbours) &&
	       (cohort->is_newer || (!is_by_age(cohort) && cohort->is_witnessed));
}
