#include "diagnose/replicas.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/memory.h"

#define SLOTS 256
#define VISITS 8192
#define DETAILS 192
#define SCALE_MAX (UINT16_MAX / SLOTS)
#define RECORD_CONTAINERS_MAX (RECORD_HOPS_MAX + 1)

void replicas_init(struct replicas *replicas, size_t scale)
{
	scale = MIN(MAX(scale, 1), SCALE_MAX);
	*replicas = (struct replicas){.capacity = SLOTS * scale,
				      .contrast.capacity = VISITS * scale,
				      .detail_capacity = DETAILS * scale};
}

static void free_roster(struct roster *roster)
{
	for (size_t i = 0; i < roster->count; i++)
		free(roster->slots[i]);
	free(roster->slots);
}

void replicas_clear(struct replicas *replicas)
{
	free_roster(&replicas->roster);
	for (size_t i = 0; i < replicas->detail_count; i++)
		free(replicas->details[i].seen);
	free(replicas->details);
	free(replicas->hints);
	free(replicas->contrast.visits);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return XXH3_64bits_withSeed(text, strlen(text), seed);
}

static void forget(struct replicas *replicas, size_t slot)
{
	struct replica *replica = replicas->roster.slots[slot];

	for (size_t i = replicas->detail_count; i--;) {
		if (replicas->details[i].replica_key != replica->key)
			continue;
		free(replicas->details[i].seen);
		replicas->details[i] = replicas->details[--replicas->detail_count];
	}
	replicas->roster.forgotten_callbacks += replica->callbacks;
	replicas->roster.slots[slot] = NULL;
	replicas->forgotten++;
	replicas->taken--;
	free(replica);
}

struct candidate {
	size_t slot;
	bool is_outlier;
	double score;
	int64_t last_at;
};

static int worst_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return b->is_outlier - a->is_outlier ?: (b->score > a->score) - (b->score < a->score);
}

static int latest_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return (b->last_at > a->last_at) - (b->last_at < a->last_at);
}

static struct candidate weigh(const struct fleet *fleet, const struct roster *roster, size_t slot)
{
	const struct replica *replica = roster->slots[slot];
	struct candidate candidate = {.slot = slot, .last_at = replica->last_at};

	for (int trouble = 0; trouble < TROUBLE_COUNT; trouble++) {
		candidate.is_outlier |=
			outliers_judge(fleet, roster, replica, trouble) != OUTLIER_NONE;
		candidate.score = MAX(candidate.score, replica->standings[trouble].worst.score);
	}
	return candidate;
}

/* Keeps the worst eighth, however long ago they ran, and forgets the quarter longest unseen. */
void replicas_make_room(struct replicas *replicas, const struct fleet *fleet)
{
	if (replicas->taken + RECORD_CONTAINERS_MAX <= replicas->capacity)
		return;

	struct roster *roster = &replicas->roster;
	struct candidate *list = memory_checked(calloc(roster->count, sizeof(*list)));
	size_t count = 0, worst = replicas->capacity / 8;

	contrast_settle(&replicas->contrast, roster->slots);
	for (size_t slot = 0; slot < roster->count; slot++)
		if (roster->slots[slot])
			list[count++] = weigh(fleet, roster, slot);
	qsort(list, count, sizeof(*list), worst_first);
	qsort(list + worst, count - worst, sizeof(*list), latest_first);
	for (size_t i = count - replicas->capacity / 4; i < count; i++) {
		replicas->forgotten_outliers += list[i].is_outlier;
		forget(replicas, list[i].slot);
	}
	free(list);
}

static size_t find_slot(const struct roster *roster, uint64_t key)
{
	size_t vacant = roster->count;

	for (size_t slot = 0; slot < roster->count; slot++) {
		if (!roster->slots[slot])
			vacant = slot;
		else if (roster->slots[slot]->key == key)
			return slot;
	}
	return vacant;
}

int replicas_find(struct replicas *replicas, const char *node, const struct container *container)
{
	struct roster *roster = &replicas->roster;
	uint64_t node_key = hash_text(node, 0), key = hash_text(container->id, node_key);

	/* With the names in the key, records that have no ids are told apart too. */
	key = hash_text(container->name, key);
	key = hash_text(container->pod, hash_text(container->pod_namespace, key));
	if (!replicas->hints) {
		replicas->hints = memory_checked(calloc(REPLICAS_HINTS, sizeof(*replicas->hints)));
		roster->slots =
			memory_checked(calloc(replicas->capacity, sizeof(struct replica *)));
	}

	uint16_t *slot = &replicas->hints[key % REPLICAS_HINTS];

	if (!roster->slots[*slot] || roster->slots[*slot]->key != key)
		*slot = (uint16_t)find_slot(roster, key);
	if (roster->slots[*slot])
		return *slot;

	struct replica *replica = memory_checked(calloc(1, sizeof(*replica)));

	replica->key = key;
	replica->node_key = node_key;
	snprintf(replica->node, sizeof(replica->node), "%s", node);
	replica->container = *container;
	replica->workload = workload_of(container);
	roster->slots[*slot] = replica;
	roster->count = MAX(roster->count, *slot + 1U);
	replicas->taken++;
	return *slot;
}

void replicas_note_address(struct replica *replica, const char *proxy_node, const char *address)
{
	replica->address_key = *address ? hash_text(address, 0) : 0;
	replica->is_behind |= strcmp(replica->node, proxy_node) != 0;
}

int replicas_find_at(const struct replicas *replicas, const char *proxy_node, const char *address)
{
	struct replica *const *slots = replicas->roster.slots;
	uint64_t node_key = hash_text(proxy_node, 0), address_key = hash_text(address, 0);
	int64_t others_until_at = 0;
	int latest = -1;

	for (int slot = 0; slot < (int)replicas->roster.count; slot++) {
		const struct replica *replica = slots[slot];

		if (!replica || replica->address_key != address_key ||
		    (replica->node_key != node_key && !replica->is_behind))
			continue;
		if (latest >= 0)
			others_until_at =
				MAX(others_until_at, MIN(replica->last_at, slots[latest]->last_at));
		if (latest < 0 || replica->last_at > slots[latest]->last_at)
			latest = slot;
	}
	/* A service's address leads to several at once. */
	return latest >= 0 && others_until_at < slots[latest]->first_at ? latest : -1;
}

static struct detail *find_detail(const struct replicas *replicas, const struct replica *replica,
				  enum symptom symptom)
{
	for (size_t i = 0; i < replicas->detail_count; i++)
		if (replicas->details[i].replica_key == replica->key &&
		    replicas->details[i].symptom == symptom)
			return &replicas->details[i];
	return NULL;
}

/* Many callbacks keep a detail for much longer than one or two do, and so does a recent one. */
static double worth(const struct replicas *replicas, const struct detail *detail)
{
	double count = (double)detail->seen->count;

	return count * count * count / (double)(replicas->notes - detail->used);
}

static struct detail *take_detail(struct replicas *replicas)
{
	struct detail *detail = replicas->details;

	if (replicas->detail_count < replicas->detail_capacity) {
		detail = ARRAY_PUSH(replicas->details, replicas->detail_count);
		detail->seen = memory_checked(malloc(sizeof(*detail->seen)));
		return detail;
	}
	for (size_t i = 1; i < replicas->detail_count; i++)
		if (worth(replicas, &replicas->details[i]) < worth(replicas, detail))
			detail = &replicas->details[i];
	return detail;
}

struct occurrences *replicas_detail(struct replicas *replicas, const struct replica *replica,
				    enum symptom symptom)
{
	struct detail *detail = find_detail(replicas, replica, symptom);

	replicas->notes++;
	if (!detail) {
		detail = take_detail(replicas);
		detail->replica_key = replica->key;
		detail->symptom = symptom;
		*detail->seen = (struct occurrences){0};
	}
	detail->used = replicas->notes;
	return detail->seen;
}

const struct occurrences *replicas_seen(const struct replicas *replicas,
					const struct replica *replica, enum symptom symptom)
{
	const struct detail *detail = find_detail(replicas, replica, symptom);

	return detail ? detail->seen : NULL;
}

static void *copy_of(const void *block, size_t size)
{
	return memcpy(memory_checked(malloc(size)), block, size);
}

static int by_key(const void *left, const void *right)
{
	const struct replica *a = *(struct replica *const *)left;
	const struct replica *b = *(struct replica *const *)right;

	return a && b ? (a->key > b->key) - (a->key < b->key) : !a - !b;
}

struct replicas replicas_settled(const struct replicas *replicas)
{
	struct replicas copy = *replicas;
	struct roster *roster = &copy.roster;

	if (!roster->count)
		return copy;
	roster->slots = copy_of(roster->slots, roster->count * sizeof(struct replica *));
	for (size_t i = 0; i < roster->count; i++)
		if (roster->slots[i])
			roster->slots[i] = copy_of(roster->slots[i], sizeof(struct replica));
	if (copy.contrast.count) {
		copy.contrast.visits =
			copy_of(copy.contrast.visits, copy.contrast.count * sizeof(struct visit));
		contrast_settle(&copy.contrast, roster->slots);
		free(copy.contrast.visits);
	}
	copy.contrast.visits = NULL;
	qsort(roster->slots, roster->count, sizeof(struct replica *), by_key);
	roster->count = copy.taken;
	return copy;
}

void replicas_free_settled(struct replicas *settled)
{
	free_roster(&settled->roster);
}
