#include "timeline/model/shelf.h"

#include "timeline/model/lists.h"

/* On the shelf, a key's top byte is its place among its parcel's keys, which leads to that. */
#define KEY_BITS 56
#define KEY_MASK ((1ULL << KEY_BITS) - 1)
#define OTHER_KEY (1ULL << (KEY_BITS - 1))

bool shelf_takes_id(uint64_t conn_id)
{
	return conn_id && conn_id < OTHER_KEY;
}

uint64_t shelf_thread_key(uint64_t tgid, uint64_t thread)
{
	return (thread ^ tgid << 42) * 0x9e3779b97f4a7c15 >> (64 - KEY_BITS) | OTHER_KEY;
}

static struct parcel **list_of(struct shelf *shelf, const struct parcel *parcel)
{
	return &shelf->lists[parcel->rank][rank_has_requests(parcel->rank)
						   ? parcel->due_second % SHELF_SECONDS
						   : 0];
}

void shelf_add(struct shelf *shelf, struct parcel *parcel)
{
	for (uint64_t i = 0; i < parcel->key_count; i++) {
		uint64_t key = parcel->keys[i].id;

		if (key & OTHER_KEY)
			shelf->other_key_count++;
		else if (key > shelf->highest_conn_id)
			shelf->highest_conn_id = key;
		parcel->keys[i].id = key | i << KEY_BITS;
		index_add(&shelf->by_key, &parcel->keys[i]);
	}
	if (parcel->due_second < shelf->second)
		parcel->due_second = shelf->second;
	DL_APPEND(*list_of(shelf, parcel), parcel);
	shelf->counts[parcel->rank]++;
}

void shelf_remove(struct shelf *shelf, struct parcel *parcel)
{
	for (size_t i = 0; i < parcel->key_count; i++) {
		shelf->other_key_count -= !!(parcel->keys[i].id & OTHER_KEY);
		index_remove(&shelf->by_key, &parcel->keys[i]);
	}
	DL_DELETE(*list_of(shelf, parcel), parcel);
	shelf->counts[parcel->rank]--;
}

struct parcel *shelf_find(const struct shelf *shelf, uint64_t key)
{
	/* Most events are of connections that are newer than any here. */
	if (key & OTHER_KEY ? !shelf->other_key_count : key > shelf->highest_conn_id)
		return NULL;
	for (struct index_entry *entry = shelf->by_key.buckets[key % INDEX_BUCKETS]; entry;
	     entry = entry->next)
		if ((entry->id & KEY_MASK) == key)
			return (struct parcel *)((char *)(entry - (entry->id >> KEY_BITS)) -
						 offsetof(struct parcel, keys));
	return NULL;
}

struct parcel *shelf_first(const struct shelf *shelf, enum rank rank)
{
	uint64_t second = rank_has_requests(rank) ? shelf->second : 0;

	if (!shelf->counts[rank])
		return NULL;
	while (!shelf->lists[rank][second % SHELF_SECONDS])
		second++;
	return shelf->lists[rank][second % SHELF_SECONDS];
}

struct parcel *shelf_next_due(struct shelf *shelf, uint64_t now_second)
{
	if (shelf->second + SHELF_SECONDS < now_second)
		shelf->second = now_second - SHELF_SECONDS;
	for (;; shelf->second++) {
		for (int rank = 0; rank < RANK_COUNT; rank++) {
			struct parcel *first = shelf->lists[rank][shelf->second % SHELF_SECONDS];

			if (rank_has_requests(rank) && first && first->due_second <= now_second)
				return first;
		}
		if (shelf->second >= now_second)
			return NULL;
	}
}

struct parcel *shelf_next_callback(const struct shelf *shelf, const struct parcel *after)
{
	struct parcel *next = after ? after->next : NULL;

	for (size_t i = after ? after->due_second % SHELF_SECONDS + 1 : 0;
	     !next && shelf->counts[RANK_CALLBACK] && i < SHELF_SECONDS; i++)
		next = shelf->lists[RANK_CALLBACK][i];
	return next;
}
