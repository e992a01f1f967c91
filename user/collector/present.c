#include "collector/present.h"

#include <stdlib.h>

#include "base/memory.h"

struct look {
	const struct sinks *sinks;
	struct open_callback *list;
	struct open_callbacks open;
};

static void take(void *context, const struct open_callback *open)
{
	struct look *look = context;
	int64_t age_us = open->record.callback.total_us;

	if (!sinks_judge(look->sinks, &open->record.callback))
		return;
	look->open.count++;
	look->open.count_in[open->stage]++;
	look->open.overdue += age_us >= OPEN_OVERDUE_US;
	look->open.overdue_in[open->stage] += age_us >= OPEN_OVERDUE_US;
	look->open.newly_overdue += open->is_new;
	if (age_us > look->open.oldest_us)
		look->open.oldest_us = age_us;
	if (look->open.listed < OPEN_LISTED_MAX)
		look->list[look->open.listed++] = *open;
}

void present_look(struct present *present, struct drain *drain, struct sinks *sinks)
{
	if (!present->list)
		present->list = memory_checked(calloc(OPEN_LISTED_MAX, sizeof(*present->list)));

	struct look look = {
		sinks, present->list, {.at = time_now_us(CLOCK_REALTIME), .list = present->list}};

	drain_each_open(drain, take, &look);
	sinks_show_present(sinks, &look.open);
}

void present_clear(struct present *present)
{
	free(present->list);
}
