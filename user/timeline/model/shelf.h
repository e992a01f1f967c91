/* Holds packed bundles: by the ids that wake them, and in the order in which they give way. */
#pragma once

#include <stdbool.h>

#include "timeline/model/index.h"

/* The first gives way first. */
enum rank {
	RANK_IDLE,     /* no open request, and a stub would serve as well */
	RANK_OPEN,     /* open requests, all known to be no callbacks */
	RANK_TABLES,   /* no open request, but HTTP/2's header tables */
	RANK_STATEFUL, /* or some other state that a stub lacks, such as where a frame begins */
	RANK_SENDERS,  /* either, on a connection that has carried a callback */
	RANK_SELECTED, /* open requests that are judged, though they are no callbacks */
	RANK_CALLBACK, /* one open callback */
	RANK_COUNT
};

/* More than OPEN_MAX_NS has. */
#define SHELF_SECONDS 512

/* The first block of each kind that was packed. Others are stored as they differ from it. */
#define SHELF_SAMPLE_KINDS 16
struct sample {
	bool is_taken;
	uint64_t words[128];
};

/* Starts zeroed. */
struct shelf {
	struct sample samples[2][SHELF_SAMPLE_KINDS]; /* by rank_has_requests; kept by bundle.c */
	struct index by_key;
	uint64_t highest_conn_id;
	size_t other_key_count;
	/* A rank with open requests has a list for each second, and any other uses its first. */
	struct parcel *lists[RANK_COUNT][SHELF_SECONDS];
	size_t counts[RANK_COUNT];
	uint64_t second; /* no parcel is due before it */
};

/* One packed bundle. Its bytes follow its keys, and in RANK_CALLBACK a struct docket. */
struct parcel {
	struct parcel *prev, *next;
	uint64_t due_second : 40; /* by when one of its requests has been open for too long */
	uint64_t rank : 8, key_count : 16;
	struct index_entry keys[];
};

/* What can be told of a packed callback without unpacking it. */
struct docket {
	uint64_t conn_id, arrived_mono_ns;
	uint64_t since_mono_ns; /* as in its exchange's `life` */
};

static inline struct docket *parcel_docket(const struct parcel *parcel)
{
	return (struct docket *)(parcel->keys + parcel->key_count);
}

/* False only for ids that no kernel side gives. */
bool shelf_takes_id(uint64_t conn_id);

/* A key is a connection's id, or one of these. */
uint64_t shelf_thread_key(uint64_t tgid, uint64_t thread);

static inline uint64_t shelf_event_key(uint64_t event_key)
{
	return shelf_thread_key(0, event_key);
}

/* Takes a parcel whose fields are set, but for its links. */
void shelf_add(struct shelf *shelf, struct parcel *parcel);
void shelf_remove(struct shelf *shelf, struct parcel *parcel);

/* Each returns NULL if there is none. */
struct parcel *shelf_find(const struct shelf *shelf, uint64_t key);
struct parcel *shelf_first(const struct shelf *shelf, enum rank rank);
struct parcel *shelf_next_due(struct shelf *shelf, uint64_t now_second);

/* The next callback on the shelf, or the first if `after` is NULL; or NULL. */
struct parcel *shelf_next_callback(const struct shelf *shelf, const struct parcel *after);

static inline bool rank_has_requests(enum rank rank)
{
	return rank == RANK_OPEN || rank >= RANK_SELECTED;
}
