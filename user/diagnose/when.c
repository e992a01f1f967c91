#include "diagnose/when.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

#define BUCKETS_MAX (400 * DAY_US / HISTORY_BUCKET_US)
/* Of the trouble: what a period needs to be named, and what those that are named need together. */
#define PERIOD_SHARE 0.05
#define COVERED_SHARE 0.8

struct when {
	int64_t first_bucket, bucket_count;
	double sum;	 /* the cases in all spells */
	double counts[]; /* by bucket */
};

struct when *when_begin(const struct finding *finding)
{
	int64_t last = MAX(finding->last_at, 0) / HISTORY_BUCKET_US;
	int64_t first = MAX(MAX(finding->first_at, 0) / HISTORY_BUCKET_US, last - BUCKETS_MAX + 1);
	int64_t count = last - first + 1;
	struct when *when =
		memory_checked(calloc(1, sizeof(*when) + count * sizeof(*when->counts)));

	when->first_bucket = first;
	when->bucket_count = count;
	return when;
}

static void add_spell(void *context, const struct spell *spell)
{
	struct when *when = context;
	double each = (double)spell->count / (double)(spell->last - spell->first + 1);
	int64_t last = MIN(spell->last - when->first_bucket, when->bucket_count - 1);

	when->sum += (double)spell->count;
	for (int64_t i = MAX(spell->first - when->first_bucket, 0); i <= last; i++)
		when->counts[i] += each;
}

void when_add(struct when *when, const struct host *host, uint32_t tallies, enum symptom symptom)
{
	for (size_t i = 0; i <= CHANNELS_MAX; i++)
		if (tallies >> i & 1 && host->tallies[i]) {
			int64_t forgotten = history_each_spell(&host->tallies[i]->history, symptom,
							       add_spell, when);

			when->sum += (double)forgotten;
		}
}

/* Cuts at every `gap` quiet buckets. Returns whether that gives few periods that cover enough. */
static bool cut(const struct when *when, int64_t gap, struct finding *finding)
{
	struct finding_period found[FINDING_PERIODS_MAX];
	double covered = 0;
	int64_t length = 0;
	size_t count = 0;

	for (int64_t first = 0, last; first < when->bucket_count; first = last + 1) {
		double cases = when->counts[first];

		last = first;
		for (int64_t i = first + 1; cases > 0 && i < when->bucket_count && i <= last + gap;
		     i++) {
			cases += when->counts[i];
			last = when->counts[i] > 0 ? i : last;
		}
		if (cases < PERIOD_SHARE * when->sum)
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
	if (covered < COVERED_SHARE * when->sum)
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
	/* A replica has no history, and so no spells. */
	for (int64_t gap = HISTORY_GAP_BUCKETS;
	     when->sum > 0 && gap < 2 * when->bucket_count && !cut(when, gap, finding);)
		gap *= 2;
	free(when);
}
