/* One trace, from the attach to the summary. Its records go to the sinks that sinks.c lists. */
#pragma once

#include "base/complaint.h"
#include "collector/settings.h"

/*
 * Traces until a signal comes or the duration is over. Returns false, after a message, if the trace
 * could not start, was cut short, or could not write stdout.
 *
 * `complain` gets the messages from before and after the trace. Those in between go to stderr
 * through a thread, so that none can stall it. The process is left confined, with its stop signals
 * blocked, so call this once.
 */
bool collector_run(const struct collector_settings *settings, complaint *complain);
