#include "diagnose/route.h"

#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "diagnose/culprit.h"

/* One record of a burst stands for no more visits than this, as they are not independent. */
#define BURST_VISITS_MAX 4

static const struct container *container_at(const struct callback *c, unsigned index)
{
	return index || (c->hop_count && !*c->container.name) ? &c->hops[index].container
							      : &c->container;
}

static int find_slot(struct route *route, const char *host, unsigned index)
{
	const struct callback *c = route->callback;
	const struct container *container = container_at(c, index);
	const struct hop *hop = &c->hops[index];
	struct replicas *replicas = route->replicas;
	int slot = -1;

	if (*container->name) {
		slot = replicas_find(replicas, index && *hop->on_host ? hop->on_host : host,
				     container);
		if (index)
			replicas_note_address(replicas->roster.slots[slot], host, hop->address);
	} else if (index && hop->pid == NUMBER_NULL && culprit_has_failed(c, index)) {
		/* No process took this try, so only its address says whose it was. */
		slot = replicas_find_at(replicas, host, hop->address);
		if (slot >= 0)
			replicas->roster.slots[slot]->presumed++;
	}
	return slot;
}

void route_begin(struct route *route, struct replicas *replicas, const struct fleet *fleet,
		 const char *host, const struct callback *c)
{
	unsigned count = MAX(c->hop_count, 1);
	bool has_container = replicas->taken;

	for (unsigned i = 0; i < count; i++)
		has_container |= *container_at(c, i)->name != '\0';
	route->count = 0;
	if (!has_container || c->arrived_at <= 0)
		return;
	*route = (struct route){.replicas = replicas, .callback = c, .count = count};
	memset(route->symptoms, SYMPTOM_NONE, sizeof(route->symptoms));
	replicas_make_room(replicas, fleet);
	for (unsigned i = 0; i < count; i++)
		route->slots[i] = find_slot(route, host, i);
}

/* The slot of the replica whose doing it is, or -1. */
static int slot_for(const struct route *route, enum symptom symptom)
{
	unsigned index = culprit_of(route->callback, symptom);
	enum cause cause = catalogue_symptoms[symptom].cause;

	/* A proxy answers for an upstream that is in no known container. */
	if (route->slots[index] < 0 && (culprit_is_a_try(symptom) || cause == CAUSE_REMOTE_SLOW))
		index = culprit_caller(route->callback, index);
	return route->slots[index];
}

static unsigned first_hop_in(const struct route *route, int slot)
{
	unsigned index = 0;

	while (route->slots[index] != slot)
		index++;
	return index;
}

static void add_count(uint32_t *count, int64_t more)
{
	*count = (uint32_t)MIN(*count + more, UINT32_MAX);
}

size_t route_charge(struct route *route, enum symptom symptom, int64_t us,
		    struct occurrences *details[RECORD_HOPS_MAX])
{
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];
	enum trouble trouble = replica_trouble(symptom);
	unsigned hops = 0;
	size_t count = 0;

	/* A slow handler is charged as its kind. */
	if (!route->count || !rule->cause || !(rule->local || rule->is_retried))
		return 0;
	hops |= 1U << first_hop_in(route, slot_for(route, symptom));
	for (unsigned i = 1; symptom == SYMPTOM_BAD_GATEWAY && i < route->count; i++)
		if (culprit_has_failed(route->callback, i))
			hops |= 1U << first_hop_in(route, route->slots[i]);
	for (unsigned i = 0; i < route->count; i++) {
		if (!(hops >> i & 1) || route->slots[i] < 0)
			continue;

		struct replica *replica = route->replicas->roster.slots[route->slots[i]];

		add_count(&replica->counts[symptom], 1);
		if (trouble == TROUBLE_FAILED || us > route->longest_us[i])
			route->symptoms[i][trouble] = symptom;
		route->longest_us[i] = MAX(route->longest_us[i], us);
		details[count] = replicas_detail(route->replicas, replica, symptom);
		details[count]->count++;
		occurrences_note_time(details[count++], route->callback->arrived_at);
	}
	return count;
}

static uint16_t channel_key(const struct channel *channel)
{
	uint64_t key = XXH3_64bits_withSeed(channel->path, strlen(channel->path), channel->kind);

	if (channel->kind == CHANNEL_UNREAD)
		return CONTRAST_ANY_CHANNEL;
	return XXH3_64bits_withSeed(channel->provider, strlen(channel->provider), key) %
		       UINT16_MAX +
	       1;
}

static void add_visit(struct replicas *replicas, struct visit visit, int64_t ended_at)
{
	struct replica *replica = replicas->roster.slots[visit.slot];

	visit.app = replica->workload.app;
	visit.tie = (uint16_t)replica->key;
	replica->first_at = replica->first_at ? MIN(replica->first_at, visit.at) : visit.at;
	replica->last_at = MAX(replica->last_at, visit.at);
	contrast_add(&replicas->contrast, replicas->roster.slots, visit, ended_at);
}

static uint32_t spent_in(const struct route *route, int slot)
{
	int64_t spent_us = 0;

	for (int i = 0; i < SEGMENT_COUNT; i++)
		if (route->callback->segment_us[i] > 0 && catalogue_symptoms[i].local &&
		    slot_for(route, i) == slot)
			spent_us += MIN(route->callback->segment_us[i], UINT32_MAX);
	return (uint32_t)MIN(spent_us, UINT32_MAX);
}

void route_end(struct route *route, const struct channel *channel)
{
	const struct callback *c = route->callback;

	for (unsigned i = 0; i < route->count; i++) {
		int slot = route->slots[i];

		if (slot < 0 || first_hop_in(route, slot) != i)
			continue;

		struct replica *replica = route->replicas->roster.slots[slot];
		const uint8_t *symptoms = route->symptoms[i];
		struct visit visit = {.at = c->arrived_at,
				      .spent_us = spent_in(route, slot),
				      .slot = (uint16_t)slot,
				      .channel = channel_key(channel),
				      .symptoms = {symptoms[0], symptoms[1]}};

		/* A failed try that cost nothing is no trouble, and no sign of health either. */
		if (i && i + 1 < route->count && culprit_has_failed(c, i) &&
		    route->slots[route->count - 1] != slot && symptoms[0] == SYMPTOM_NONE &&
		    symptoms[1] == SYMPTOM_NONE) {
			add_count(&replica->failovers, 1);
			continue;
		}
		replica->callbacks++;
		add_visit(route->replicas, visit, visit.at + MIN(MAX(c->total_us, 0), DAY_US));
	}
}

struct occurrences *route_connections(struct replicas *replicas, const struct fleet *fleet,
				      const struct record *record, enum symptom symptom,
				      int64_t count)
{
	const struct connection_record *connection = &record->connection;

	if (!*connection->container.name || connection->at <= 0)
		return NULL;
	replicas_make_room(replicas, fleet);

	int slot = replicas_find(replicas, record->host, &connection->container);
	struct replica *replica = replicas->roster.slots[slot];

	add_count(&replica->counts[symptom], count);
	if (catalogue_symptoms[symptom].strangers_cause)
		return NULL;
	for (int64_t i = 0; i < MIN(count, BURST_VISITS_MAX); i++)
		add_visit(replicas,
			  (struct visit){.at = connection->at,
					 .slot = (uint16_t)slot,
					 .channel = CONTRAST_ANY_CHANNEL,
					 .symptoms = {[TROUBLE_SLOW] = SYMPTOM_NONE,
						      [TROUBLE_FAILED] = symptom}},
			  connection->at);

	struct occurrences *seen = replicas_detail(replicas, replica, symptom);

	seen->count += count;
	occurrences_note_time(seen, connection->at);
	return seen;
}
