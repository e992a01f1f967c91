/* Where a trace's records come from: the ring buffer, through the timeline, and the clock. */
#pragma once

#include "attach/attach.h"
#include "clock/watch.h"
#include "collector/coverage.h"
#include "collector/drain.h"
#include "collector/present.h"
#include "collector/sinks.h"

/* Starts as all zeroes. */
struct sources {
	const struct collector_settings *settings;
	complaint *complain;
	struct provider_set *providers;
	struct reference *reference;
	const struct attachment *attachment;
	struct sinks *sinks;
	struct clock_watch *clock;
	struct drain *drain;
	struct coverage coverage;
	struct present present;
};

/* Does what needs no root: reads the routes, and finds the time server. False after a complaint. */
bool sources_prepare(struct sources *sources, const struct collector_settings *settings,
		     complaint *complain);

/* Connects the ring and the clock to the sinks, but reads neither. False after a complaint. */
bool sources_open(struct sources *sources, const struct attachment *attachment,
		  struct event_base *base, struct sinks *sinks);

/* Starts the clock's records, and reports traffic that is already known to be unreadable. */
void sources_start(struct sources *sources, int64_t started_at);

/* Gives the sinks the last records, among them one for each request that is still open. */
void sources_finish(struct sources *sources);

/* Call it before freeing the event base. It is safe after a failure of any of the above. */
void sources_close(struct sources *sources);
