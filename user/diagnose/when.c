#include "diagnose/when.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

/* The least number of quiet buckets that part two periods. */
#define GAP_BUCKETS 3
/* Of the trouble: what a period needs to be named, and what those that are named need together. */
#define PERIOD_SHARE 0.05
#define COVERED_SHARE 0.8

struct when {
	int64_t first_bucket, bucket_count;
	int64_t total, remembered; /* cases, and those that the histories still have */
	int64_t counts[];	   /* the cases in each bucket in which they were common */
};

struct when *when_begin(const struct finding *finding)
{
	int64_t last = MAX(finding->last_at, 0) / HISTORY_BUCKET_US;
	int64_t first =
		MAX(MAX(finding->first_at, 0) / HISTORY_BUCKET_US, last - HISTORY_BUCKETS + 1);
	int64_t count = last - first + 1;
	struct when *when =
		memory_checked(calloc(1, sizeof(*when) + count * sizeof(*when->counts)));

	when->first_bucket = first;
	when->bucket_count = count;
	return when;
}

static void add_tally(struct when *when, const struct tally *tally, enum symptom symptom)
{
	when->total += tally_seen(tally, symptom)->count;
	for (int64_t i = 0; i < when->bucket_count; i++) {
		struct burst bucket = history_span(&tally->history, symptom,
						   (when->first_bucket + i) * HISTORY_BUCKET_US, 1);

		when->remembered += bucket.count;
		if ((double)bucket.count >=
		    tally->limits->of[symptom].share * (double)bucket.population)
			when->counts[i] += bucket.count;
	}
}

void when_add(struct when *when, const struct host *host, uint32_t tallies, enum symptom symptom)
{
	for (size_t i = 0; i <= CHANNELS_MAX; i++)
		if (tallies >> i & 1 && host->tallies[i])
			add_tally(when, host->tallies[i], symptom);
}

/* Cuts at every `gap` quiet buckets. Returns whether that gives few periods that cover enough. */
static bool cut(const struct when *when, int64_t gap, int64_t sum, struct finding *finding)
{
	struct finding_period found[FINDING_PERIODS_MAX];
	int64_t covered = 0, length = 0;
	size_t count = 0;

	for (int64_t first = 0, last; first < when->bucket_count; first = last + 1) {
		int64_t cases = when->counts[first];

		last = first;
		for (int64_t i = first + 1; cases && i < when->bucket_count && i <= last + gap;
		     i++) {
			cases += when->counts[i];
			last = when->counts[i] ? i : last;
		}
		if ((double)cases < PERIOD_SHARE * (double)sum)
			continue;
		if (count == FINDING_PERIODS_MAX)
			return false;
		covered += cases;
		length += last - first + 1;
		found[count++] = (struct finding_period){
			MAX((when->first_bucket + first) * HISTORY_BUCKET_US, finding->first_at),
			MIN((when->first_bucket + last) * HISTORY_BUCKET_US,
			    finding->last_at - HISTORY_BUCKET_US) +
				HISTORY_BUCKET_US};
	}
	if ((double)covered < COVERED_SHARE * (double)sum)
		return false;
	/* Many periods that fill most of the time are only the gaps in thin traffic. */
	if (count > 2 && length * 2 > when->bucket_count)
		return true;
	memcpy(finding->periods, found, count * sizeof(*found));
	finding->period_count = count;
	return true;
}

void when_end(struct when *when, struct finding *finding)
{
	int64_t sum = 0;

	for (int64_t i = 0; i < when->bucket_count; i++)
		sum += when->counts[i];
	/* A history goes back a week, and a replica has none. */
	if (sum && (double)when->remembered >= COVERED_SHARE * (double)when->total)
		for (int64_t gap = GAP_BUCKETS; !cut(when, gap, sum, finding);)
			gap *= 2;
	free(when);
}
