#include "report/story.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct story *story_new(void)
{
	return memory_checked(calloc(1, sizeof(struct story)));
}

void story_free(struct story *story)
{
	free(story);
}

static bool is_clock(enum cause cause)
{
	return cause == CAUSE_CLOCK_DRIFT || cause == CAUSE_ZONE_MISMATCH;
}

void story_tell(struct story *story, const struct diagnosis *diagnosis)
{
	diagnosis_conclude(diagnosis, &story->verdict);
	for (size_t i = 0; i < story->verdict.finding_count; i++) {
		const struct finding *finding = &story->verdict.findings[i];

		if (finding->cause <= CAUSE_CANNOT_SEE || is_clock(finding->cause))
			continue;
		story->parts[story->part_count++] = (struct story_part){
			finding,
			finding->first_at != NUMBER_NULL,
			{{finding->first_at, finding->last_at, finding->callbacks}}};
	}
}

const struct finding *story_wrong_clock(const struct story *story, const char *host)
{
	for (size_t i = 0; i < story->verdict.finding_count; i++) {
		const struct finding *finding = &story->verdict.findings[i];

		if (is_clock(finding->cause) && (!host || !strcmp(finding->host, host)))
			return finding;
	}
	return NULL;
}

bool story_can_bend(enum lag lag)
{
	return lag == LAG_EDGE || lag == LAG_DELIVERY;
}
