#include "report/story.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "diagnose/telling.h"

struct story *story_new(void)
{
	return memory_checked(calloc(1, sizeof(struct story)));
}

void story_free(struct story *story)
{
	free(story->clocks);
	free(story);
}

void story_tell(struct story *story, const struct diagnosis *diagnosis)
{
	const struct finding *told[DIAGNOSIS_FINDINGS_MAX];

	diagnosis_conclude(diagnosis, &story->verdict);
	for (size_t i = 0, count = telling_order(&story->verdict, told); i < count; i++)
		if (told[i]->cause > CAUSE_CANNOT_SEE && !finding_is_of_a_clock(told[i]))
			story->parts[story->part_count++] = (struct story_part){
				told[i], told[i]->periods, told[i]->period_count};
	for (size_t host = 0; host < diagnosis_host_count(diagnosis); host++) {
		struct finding found[HOST_CLOCK_FINDINGS_MAX];
		size_t count = diagnosis_clock_findings(diagnosis, host, found);

		for (size_t i = 0; i < count; i++)
			*ARRAY_PUSH(story->clocks, story->clock_count) = found[i];
	}
}

static int compare_host(const void *host, const void *clock)
{
	return strcmp(host, ((const struct finding *)clock)->host);
}

const struct finding *story_wrong_clock(const struct story *story, const char *host)
{
	if (!host || !story->clocks)
		return story->clocks;

	const struct finding *clock =
		bsearch(host, story->clocks, story->clock_count, sizeof(*clock), compare_host);

	while (clock && clock > story->clocks && !compare_host(host, clock - 1))
		clock--;
	return clock;
}

bool story_clocks_agree(const struct finding *a, const struct finding *b)
{
	/* A sender's wrong zone shows alike on every host, and leaves their own clocks right. */
	return a == b || (a && b && a->cause == CAUSE_ZONE_MISMATCH &&
			  b->cause == CAUSE_ZONE_MISMATCH && a->offset_us == b->offset_us);
}

bool story_can_bend(enum lag lag)
{
	return lag == LAG_EDGE || lag == LAG_DELIVERY;
}
