#include "collector/present.h"

#include <stdlib.h>

#include "base/memory.h"

void present_look(struct present *present, struct drain *drain, struct sinks *sinks)
{
	const struct open_judge judge = sinks_judge(sinks);
	struct open_callbacks open;

	if (!present->list)
		present->list = memory_checked(calloc(OPEN_LISTED_MAX, sizeof(*present->list)));
	drain_look(drain, &judge, present->list, &open);
	open.at = time_now_us(CLOCK_REALTIME);
	sinks_show_present(sinks, &open);
}

void present_clear(struct present *present)
{
	free(present->list);
}
