/* Empties the ring buffer into a timeline. After drain_open it needs no privilege. */
#pragma once

#include <stdbool.h>

#include "attach/attachment.h"
#include "timeline/timeline.h"

/* The kernel does not wake the collector for light traffic, so call drain_run this often. */
#define DRAIN_INTERVAL_MS 100

struct drain;

/* Maps the ring and the shared page, and makes the timeline. NULL with errno on failure. */
struct drain *drain_open(const struct attachment *attachment,
			 const struct timeline_options *options);
/* Takes NULL. */
void drain_close(struct drain *drain);

/* Becomes readable when the ring is filling. Watch it edge-triggered. */
int drain_fd(const struct drain *drain);

/* Call it when the attachment's `news_fd` is readable. False if the namer has died. */
bool drain_take_news(struct drain *drain);

/* Takes a bounded batch of events. Returns true if more are waiting. */
bool drain_run(struct drain *drain);

/* Takes what is left, and writes every open request as unfinished. */
void drain_finish(struct drain *drain);

struct timeline_horizon drain_horizon(struct drain *drain);
void drain_look(struct drain *drain, const struct open_judge *judge,
		struct open_callback list[OPEN_LISTED_MAX], struct open_callbacks *open);
const struct kernel_shared *drain_shared(const struct drain *drain);
uint64_t drain_unbound_probes(const struct drain *drain);
