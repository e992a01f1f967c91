/* Counts of symptoms by five-minute bucket, to find a short incident in a long period. */
#pragma once

#include "base/time.h"
#include "diagnose/catalogue.h"

#define HISTORY_BUCKET_US (300 * SECOND_US)
#define HISTORY_BUCKETS 2048 /* a week */
#define HISTORY_WINDOW_BUCKETS 2
#define HISTORY_BURST_SHARE 0.10

struct history_bucket {
	int64_t number; /* of HISTORY_BUCKET_US since the epoch; 0 is unused */
	uint32_t callbacks, events;
};

/* Ten minutes in which a symptom was common. */
struct burst {
	int64_t from_at;
	int64_t count, population;
};

/* Buckets in which a symptom touched FINDING_SHARE of the callbacks, by their numbers. */
struct spell {
	int64_t first, last;
	int64_t count;
};

/* The quiet buckets that part two spells. */
#define HISTORY_GAP_BUCKETS 3
#define HISTORY_OLD_SPELLS 32

/* The largest spells among the buckets that have been displaced. */
struct old_spells {
	struct spell kept[HISTORY_OLD_SPELLS];
	int64_t forgotten;
};

struct history {
	struct history_bucket *buckets; /* one more takes what has no time, and is never read */
	size_t size;
	uint32_t *counts[SYMPTOM_COUNT]; /* by bucket; NULL until the symptom is seen */
	/* Each symptom's worst window among the buckets that have been displaced. */
	struct burst retired[SYMPTOM_COUNT];
	struct old_spells *old[SYMPTOM_COUNT]; /* NULL until there is one */
};

/* It keeps `size` buckets. */
void history_init(struct history *history, size_t size);
void history_clear(struct history *history);

/* The bucket for that time. It displaces one from `size` buckets away. */
struct history_bucket *history_bucket(struct history *history, int64_t at);
void history_count(struct history *history, enum symptom symptom, int64_t at, int64_t count);

/* Passes on each spell, in no order. Returns the cases in those that there was no room for. */
int64_t history_each_spell(const struct history *history, enum symptom symptom,
			   void (*visit)(void *context, const struct spell *spell), void *context);

struct burst history_window(const struct history *history, enum symptom symptom, int64_t from_at);
/* The window with the most of `symptom`, among those where it touched a tenth. May be empty. */
struct burst history_worst(const struct history *history, enum symptom symptom);
