/* A table of things by id. Ids are the kernel's counters, or hashes, so they need no mixing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define INDEX_BUCKETS 8192

/* A part of each thing. Several may have one id. */
struct index_entry {
	uint64_t id;
	struct index_entry *next;
};

/* Starts zeroed. */
struct index {
	struct index_entry *buckets[INDEX_BUCKETS];
};

static inline struct index_entry *index_find(const struct index *index, uint64_t id)
{
	struct index_entry *entry = index->buckets[id % INDEX_BUCKETS];

	while (entry && entry->id != id)
		entry = entry->next;
	return entry;
}

static inline void index_add(struct index *index, struct index_entry *entry)
{
	struct index_entry **bucket = &index->buckets[entry->id % INDEX_BUCKETS];

	entry->next = *bucket;
	*bucket = entry;
}

/* Does nothing with an entry that is not in it. */
static inline void index_remove(struct index *index, struct index_entry *entry)
{
	struct index_entry **link = &index->buckets[entry->id % INDEX_BUCKETS];

	while (*link && *link != entry)
		link = &(*link)->next;
	if (*link)
		*link = entry->next;
	entry->next = NULL;
}
