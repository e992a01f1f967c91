/* The containers that callbacks passed through, in a bounded size however many come and go. */
#pragma once

#include "diagnose/contrast.h"
#include "diagnose/outliers.h"

#define REPLICAS_HINTS 1024

/* What a finding needs to know of one symptom in one replica. There is room for only some. */
struct detail {
	uint64_t replica_key;
	enum symptom symptom;
	int64_t used; /* when, by `notes` */
	struct occurrences *seen;
};

/* It allocates nothing until a record names a container. */
struct replicas {
	struct roster roster;
	size_t taken, capacity; /* slots */
	uint16_t *hints;	/* a key's likely slot */
	struct contrast contrast;
	struct detail *details;
	size_t detail_count, detail_capacity;
	int64_t notes;
	int64_t forgotten, forgotten_outliers;
};

/* A `scale` of 1 takes about 1 MB at most. */
void replicas_init(struct replicas *replicas, size_t scale);
void replicas_clear(struct replicas *replicas);

/* Frees enough slots for one record's containers. Slots stay valid until it is called again. */
void replicas_make_room(struct replicas *replicas, const struct fleet *fleet);

/* The container's slot, which is taken if it is new. */
int replicas_find(struct replicas *replicas, const char *node, const struct container *container);

/* Notes where a proxy on `proxy_node` reached it. */
void replicas_note_address(struct replica *replica, const char *proxy_node, const char *address);
/* The slot of the replica that such a proxy last reached there; -1 if none did, or several do. */
int replicas_find_at(const struct replicas *replicas, const char *proxy_node, const char *address);

/* Where the symptom's details go. Those of another that has been quiet may be dropped for it. */
struct occurrences *replicas_detail(struct replicas *replicas, const struct replica *replica,
				    enum symptom symptom);
/* NULL if it has none. */
const struct occurrences *replicas_seen(const struct replicas *replicas,
					const struct replica *replica, enum symptom symptom);

/*
 * A copy to conclude from: every visit is settled, no slot is free, and the slots are in the order
 * of their keys. It shares the details. Free it with replicas_free_settled.
 */
struct replicas replicas_settled(const struct replicas *replicas);
void replicas_free_settled(struct replicas *settled);
