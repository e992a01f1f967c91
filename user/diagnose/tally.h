/* Counts of symptoms in fixed memory: over all time, and by five-minute bucket. */
#pragma once

#include "base/time.h"
#include "diagnose/symptoms.h"

/* The heaviest few of a stream of names (Space-Saving). `sure` is a lower bound on the weight. */
#define SUBJECTS_MAX 6
struct subjects {
	struct subject {
		char name[SUBJECT_SIZE];
		double weight, sure;
	} top[SUBJECTS_MAX];
	double total;
};

void subjects_add(struct subjects *subjects, const char *name, double weight);
void subjects_merge(struct subjects *into, const struct subjects *from);
/* "/export (80%), /pay (20%)". */
char *subjects_format(const struct subjects *subjects, char *out, size_t size);

struct tally {
	int64_t count;
	int64_t repeats; /* of those, the ones that another symptom of the same cause has counted */
	int64_t excused; /* of those, the ones that an earlier attempt explains */
	int64_t zoned;	 /* of those, the ones that are late by whole hours */
	int64_t retries; /* of those, the ones whose next attempt was seen */
	double sum_us;	 /* the durations, or the waits for those next attempts */
	int64_t max_us;
	int64_t first_at, last_at; /* 0 until one is known */
	struct subjects subjects;
};

void tally_note_time(struct tally *tally, int64_t at);
void tally_add_duration(struct tally *tally, int64_t duration_us);
void tally_merge(struct tally *into, const struct tally *from);
/* `sum_us` over `samples`, and never above the maximum. */
int64_t tally_mean_us(const struct tally *tally, int64_t samples);

#define BUCKET_US (300 * SECOND_US)
#define BUCKETS 2048 /* a week */
#define WINDOW_BUCKETS 2

struct bucket {
	int64_t number; /* of BUCKET_US since the epoch; 0 is unused */
	uint32_t callbacks, events;
	uint32_t symptoms[SYMPTOM_COUNT];
};

/* Ten minutes in which a symptom was common. */
struct burst {
	int64_t from_at;
	int64_t count, population;
};

struct history {
	struct bucket buckets[BUCKETS];
	/* The worst of each symptom in the buckets that were given up for newer ones. */
	struct burst retired[SYMPTOM_COUNT];
	struct bucket outside; /* takes what has no time, and is never read */
};

struct bucket *history_bucket(struct history *history, int64_t at);
struct burst history_window(const struct history *history, enum symptom symptom, int64_t from_at);
/* The window with the most of `symptom`, among those where it touched a tenth. May be empty. */
struct burst history_worst(const struct history *history, enum symptom symptom);
