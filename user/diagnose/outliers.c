#include "diagnose/outliers.h"

#include <math.h>
#include <sys/param.h>

#define WITNESSES_MIN 3
/* Of naming a replica that is like the others, over all the episodes that its app could have. */
#define FALSE_OUTLIER_CHANCE 1e-3
#define COLD_MAX_US (3 * MINUTE_US)
#define WARM_CALLBACKS_MIN 5
#define LEAVING_MAX_US MINUTE_US
/* One replica that fails and is then removed has crashed. */
#define LEAVERS_MIN 3
/* A replica that was there all along would have missed this many of its turns. */
#define ABSENT_TURNS 8

static double span_us(const struct replica *replica)
{
	return (double)(replica->last_at - replica->first_at);
}

static bool is_long_absence(const struct replica *replica, int64_t absence_us)
{
	double turn_us = span_us(replica) / (double)MAX(replica->callbacks - 1, 1);

	return (double)absence_us > MAX(ABSENT_TURNS * turn_us, SECOND_US);
}

bool outliers_is_new(const struct fleet *fleet, const struct replica *replica)
{
	const struct host *node = fleet_host_named(fleet, replica->node);

	return node && host_all(node)->first_at &&
	       is_long_absence(replica, replica->first_at - host_all(node)->first_at);
}

bool outliers_has_left(const struct roster *roster, const struct replica *replica)
{
	for (size_t i = 0; i < roster->count; i++)
		if (outliers_are_peers(replica, roster->slots[i]) &&
		    is_long_absence(replica, roster->slots[i]->last_at - replica->last_at))
			return true;
	return false;
}

bool outliers_was_cold(const struct fleet *fleet, const struct replica *replica,
		       enum trouble trouble)
{
	const struct standing *standing = &replica->standings[trouble];
	int64_t later = replica->settled - standing->opening_callbacks;

	return standing->opening && standing->worst.first_at <= standing->opening_until_at &&
	       standing->opening_until_at - replica->first_at <= COLD_MAX_US &&
	       later >= WARM_CALLBACKS_MIN &&
	       (double)(standing->troubled - standing->opening) <= FINDING_SHARE * (double)later &&
	       standing->elders.alike * 2 <= standing->elders.count &&
	       outliers_is_new(fleet, replica);
}

static bool failed_at_the_end(const struct roster *roster, const struct replica *replica)
{
	const struct standing *standing = &replica->standings[TROUBLE_FAILED];
	const struct episode *episode = &standing->worst;

	return episode->troubled && replica->last_at - episode->first_at <= LEAVING_MAX_US &&
	       standing->since < WARM_CALLBACKS_MIN &&
	       episode->troubled * 3 >= standing->troubled * 2 &&
	       replica->settled - episode->callbacks >= WARM_CALLBACKS_MIN &&
	       outliers_has_left(roster, replica);
}

bool outliers_left_badly(const struct roster *roster, const struct replica *replica,
			 enum trouble trouble)
{
	int leavers = 1;

	if (trouble != TROUBLE_FAILED || !failed_at_the_end(roster, replica))
		return false;
	for (size_t i = 0; i < roster->count && leavers < LEAVERS_MIN; i++)
		leavers += outliers_are_peers(replica, roster->slots[i]) &&
			   failed_at_the_end(roster, roster->slots[i]);
	return leavers == LEAVERS_MIN;
}

/* By the same shares as a host's symptom: of all its callbacks, or of ten minutes' worth. */
static bool is_common(const struct replica *replica, const struct episode *episode)
{
	double callbacks = (double)replica->settled;
	double in_window =
		callbacks * HISTORY_WINDOW_BUCKETS * HISTORY_BUCKET_US / MAX(span_us(replica), 1);

	return (double)episode->troubled >=
	       MIN(FINDING_SHARE * callbacks,
		   HISTORY_BURST_SHARE * MAX((double)episode->callbacks, in_window));
}

static double log_likelihood(double hits, double count)
{
	return (hits > 0 ? hits * log(hits / count) : 0) +
	       (hits < count ? (count - hits) * log(1 - hits / count) : 0);
}

/* The log of how much better two shares fit than one for both. */
static double surprise(const struct episode *episode, struct witnesses peers)
{
	double own = (double)episode->compared, troubled = (double)episode->compared_troubled;

	return log_likelihood(troubled, own) +
	       log_likelihood((double)peers.alike, (double)peers.count) -
	       log_likelihood(troubled + (double)peers.alike, own + (double)peers.count);
}

/* With too few callbacks, peers could have the fault and not show it. */
static bool could_show(int64_t callbacks, double share)
{
	return callbacks >= WITNESSES_MIN && (double)callbacks * share >= 2;
}

static bool are_better_off(struct witnesses peers, double share)
{
	return (double)peers.alike * OUTLIER_RATIO <= share * (double)peers.count;
}

/* Trouble that goes round, as pauses do, gives most replicas an episode, each at its own time. */
static bool goes_round(const struct roster *roster, const struct replica *replica,
		       enum trouble trouble)
{
	const struct standing *own = &replica->standings[trouble];
	double share = (double)own->troubled / (double)replica->settled;
	int votes = 0;

	for (size_t i = 0; i < roster->count; i++) {
		const struct replica *peer = roster->slots[i];

		if (!outliers_are_peers(replica, peer) || !could_show(peer->settled, share))
			continue;

		const struct standing *theirs = &peer->standings[trouble];
		bool is_alike = theirs->worst.score * OUTLIER_RATIO > own->worst.score &&
				(double)(theirs->troubled - theirs->opening) * OUTLIER_RATIO >
					share * (double)peer->settled;

		votes += is_alike ? 1 : -1;
	}
	return votes > 0;
}

static double app_callbacks(const struct roster *roster, const struct replica *replica)
{
	int64_t callbacks = roster->forgotten_callbacks + replica->settled;

	for (size_t i = 0; i < roster->count; i++)
		if (outliers_are_peers(replica, roster->slots[i]))
			callbacks += roster->slots[i]->settled;
	return (double)callbacks;
}

enum outlier outliers_judge(const struct fleet *fleet, const struct roster *roster,
			    const struct replica *replica, enum trouble trouble)
{
	const struct episode *episode = &replica->standings[trouble].worst;

	if (episode->compared_troubled < OUTLIER_TROUBLED_MIN ||
	    outliers_was_cold(fleet, replica, trouble) || !is_common(replica, episode) ||
	    episode->expected * OUTLIER_RATIO > (double)episode->compared_troubled)
		return OUTLIER_NONE;

	double share = (double)episode->compared_troubled / (double)episode->compared;
	bool has_neighbours = could_show(episode->near.count, share);
	struct witnesses all = {episode->near.count + episode->far.count,
				episode->near.alike + episode->far.alike};
	double by_near = has_neighbours ? surprise(episode, episode->near) : 0;
	double by_all = are_better_off(all, share) ? surprise(episode, all) : 0;

	if (!are_better_off(episode->near, share) ||
	    MAX(by_near, by_all) < log(app_callbacks(roster, replica) / FALSE_OUTLIER_CHANCE) ||
	    goes_round(roster, replica, trouble) || outliers_left_badly(roster, replica, trouble))
		return OUTLIER_NONE;
	return has_neighbours ? OUTLIER_SURE : OUTLIER_LONE;
}
