/*
 * Puts into the present what the attacher knows of requests that are older than the trace, and
 * warns of them. Nothing else shows them, and a person would take the silence for health.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "collector/console.h"
#include "collector/sink.h"
#include "view/terminal/earlier.h"

struct earlier_sink {
	int fd;
	struct earlier_requests latest, told;
};

static void *open_earlier(const struct sink_setup *setup)
{
	struct earlier_sink *sink = memory_checked(calloc(1, sizeof(*sink)));

	sink->fd = setup->earlier_fd;
	return sink;
}

static void tell(struct earlier_sink *sink)
{
	const struct earlier_requests *now = &sink->latest;
	char text[EARLIER_TEXT_SIZE];

	if (now->count > sink->told.count || (now->evidence && !sink->told.evidence))
		console_warn("%s; the trace cannot follow %s, and hooklag doctor says more",
			     earlier_format(text, now), now->count == 1 ? "it" : "them");
	else if (!now->count && sink->told.count)
		console_warn("no request from before the trace is known to be waiting any longer");
	else
		return;
	sink->told = *now;
}

static void weigh(void *state, struct sink_present *present)
{
	struct earlier_sink *sink = state;
	struct earlier_requests next;

	while (sink->fd && read(sink->fd, &next, sizeof(next)) == sizeof(next))
		sink->latest = next;
	tell(sink);
	present->earlier = sink->latest;
}

static void add(void *state, const struct record *record)
{
	(void)state;
	(void)record;
}

const struct sink sink_earlier = {
	.open = open_earlier,
	.add = add,
	.weigh = weigh,
	.close = free,
};
