#include "diagnose/contrast.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

/* How many visits to its app are searched for a replica's previous one. */
#define LOOK_BACK_MAX 512
/* A replica's callbacks in a row for which the peers' last ones still speak. */
#define UNWITNESSED_MAX 4
/* An episode goes on while its share of trouble is over this, plus twice the peers'. */
#define EPISODE_SHARE 0.03
/* The callbacks on time in a row that end the trouble with which a replica began. */
#define OPENING_GAP 3

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_time(const void *left, const void *right)
{
	const struct visit *a = left, *b = right;

	return ORDER(a->at, b->at)	       ?:
	       ORDER(a->tie, b->tie)	       ?:
	       ORDER(a->channel, b->channel)   ?:
	       ORDER(a->spent_us, b->spent_us) ?:
					       memcmp(a->symptoms, b->symptoms, sizeof(a->symptoms));
}

static int by_app(const void *left, const void *right)
{
	const struct visit *a = left, *b = right;

	return ORDER(a->app, b->app) ?: by_time(a, b);
}

static bool has(const struct visit *visit, enum trouble trouble)
{
	return visit->symptoms[trouble] != SYMPTOM_NONE;
}

/* A peer that is just under the limit has no symptom, and yet is no better off. */
static bool is_alike(const struct visit *peer, enum trouble trouble, uint32_t own_us)
{
	if (trouble == TROUBLE_FAILED)
		return has(peer, trouble);
	return peer->spent_us * (has(peer, trouble) ? 3 : 1.5) > own_us;
}

static bool is_elder(const struct replica *peer, const struct replica *own)
{
	return peer->workload.revision != own->workload.revision ||
	       (!own->workload.revision && peer->first_at < own->first_at);
}

/* The peers' visits between one of a replica's and its previous one. */
struct gap {
	struct witnesses near, far, elders;
	double spent_us;
};

static void add_witnesses(struct witnesses *into, struct witnesses more)
{
	into->count += more.count;
	into->alike += more.alike;
}

static struct gap look_back(const struct visit *first, const struct visit *visit,
			    struct replica *const *replicas, enum trouble trouble, uint32_t own_us)
{
	const struct replica *own = replicas[visit->slot];
	struct gap gap = {0};

	for (ptrdiff_t back = 1; back <= MIN(visit - first, LOOK_BACK_MAX); back++) {
		const struct visit *other = visit - back;
		const struct replica *peer = replicas[other->slot];

		if (other->app != visit->app)
			break;
		if (other->channel != visit->channel && other->channel != CONTRAST_ANY_CHANNEL &&
		    visit->channel != CONTRAST_ANY_CHANNEL)
			continue;
		if (peer == own)
			break;

		struct witnesses one = {1, is_alike(other, trouble, own_us)};

		add_witnesses(peer->node_key == own->node_key ? &gap.near : &gap.far, one);
		if (is_elder(peer, own))
			add_witnesses(&gap.elders, one);
		gap.spent_us += other->spent_us;
	}
	return gap;
}

static double share_of(struct witnesses witnesses)
{
	return (double)witnesses.alike / (double)MAX(witnesses.count, 1);
}

static void add_echo(struct echo *echo, struct witnesses witnesses)
{
	echo->count += witnesses.count > 0;
	echo->alike += share_of(witnesses);
}

/* Boyer and Moore's vote for a majority. */
static void vote(struct episode *episode, enum symptom symptom)
{
	if (!episode->votes)
		episode->symptom = symptom;
	episode->votes += episode->symptom == symptom ? 1 : -1;
}

static void open_episode(struct standing *standing, const struct visit *visit, enum trouble trouble)
{
	standing->open = (struct episode){.score = 1,
					  .first_at = visit->at,
					  .last_at = visit->at,
					  .callbacks = 1,
					  .troubled = 1,
					  .compared = 1,
					  .compared_troubled = 1,
					  .least_us = visit->spent_us,
					  .symptom = visit->symptoms[trouble]};
	standing->unwitnessed = UNWITNESSED_MAX;
}

static void extend_episode(struct standing *standing, const struct visit *visit,
			   enum trouble trouble, const struct gap *gap)
{
	struct episode *episode = &standing->open;
	bool is_troubled = has(visit, trouble);

	if (gap->near.count + gap->far.count) {
		standing->peers_share = share_of(gap->near.count ? gap->near : gap->far);
		standing->unwitnessed = 0;
	}
	add_witnesses(&episode->near, gap->near);
	add_witnesses(&episode->far, gap->far);
	episode->peers_us += gap->spent_us;
	episode->callbacks++;
	episode->troubled += is_troubled;
	episode->score -= is_troubled ? 0 : EPISODE_SHARE;
	if (is_troubled) {
		episode->first_at = MIN(episode->first_at, visit->at);
		episode->last_at = MAX(episode->last_at, visit->at);
		episode->least_us = MIN(episode->least_us, visit->spent_us);
	}
	if (standing->unwitnessed == UNWITNESSED_MAX)
		return;
	standing->unwitnessed++;
	episode->compared++;
	episode->compared_troubled += is_troubled;
	episode->expected += standing->peers_share;
	episode->score += is_troubled - 2 * standing->peers_share;
	if (is_troubled && standing->peers_share < 0.5)
		vote(episode, visit->symptoms[trouble]);
}

static void settle_visit(const struct visit *first, const struct visit *visit,
			 struct replica *const *replicas, enum trouble trouble)
{
	struct replica *replica = replicas[visit->slot];
	struct standing *standing = &replica->standings[trouble];
	bool is_troubled = has(visit, trouble), is_open = standing->open.score > 0;

	standing->since = is_troubled ? 0 : standing->since + 1;
	if (!is_troubled && !is_open)
		return;

	struct gap gap = {0};

	/* What the peers did before a replica's first callback is of another time. */
	if (replica->settled)
		gap = look_back(first, visit, replicas, trouble,
				is_troubled ? visit->spent_us : standing->open.least_us);
	if (is_open)
		extend_episode(standing, visit, trouble, &gap);
	else
		open_episode(standing, visit, trouble);
	if (!is_troubled)
		return;
	standing->troubled++;
	add_echo(&standing->near, gap.near);
	add_echo(&standing->far, gap.far);
	add_echo(&standing->elders, gap.elders);
	if (standing->open.score >= standing->worst.score)
		standing->worst = standing->open;
	if (replica->settled < standing->opening_callbacks + OPENING_GAP) {
		standing->opening++;
		standing->opening_callbacks = replica->settled + 1;
		standing->opening_until_at = visit->at;
	}
}

static void settle_first(struct contrast *contrast, size_t count, struct replica *const *replicas)
{
	struct visit *visits = contrast->visits;

	qsort(visits, count, sizeof(*visits), by_app);
	contrast->settled_at = 0;
	for (const struct visit *visit = visits; visit < visits + count; visit++) {
		for (int trouble = 0; trouble < TROUBLE_COUNT; trouble++)
			settle_visit(visits, visit, replicas, trouble);
		replicas[visit->slot]->settled++;
		contrast->settled_at = MAX(contrast->settled_at, visit->at);
	}
	contrast->count -= count;
	memmove(visits, visits + count, contrast->count * sizeof(*visits));
}

void contrast_add(struct contrast *contrast, struct replica *const *replicas, struct visit visit,
		  int64_t ended_at)
{
	if (!contrast->visits)
		contrast->visits = memory_checked(calloc(contrast->capacity, sizeof(visit)));
	if (contrast->count == contrast->capacity) {
		qsort(contrast->visits, contrast->count, sizeof(visit), by_time);
		settle_first(contrast, contrast->count / 2, replicas);
	}
	/* A trace writes a slow callback late. If its contemporaries have gone, it joins these. */
	if (visit.at < contrast->settled_at)
		visit.at = ended_at;
	contrast->visits[contrast->count++] = visit;
}

void contrast_settle(struct contrast *contrast, struct replica *const *replicas)
{
	if (contrast->count)
		settle_first(contrast, contrast->count, replicas);
}
