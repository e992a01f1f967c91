/* One run of `trace`: the loop around the drain, and where each record goes. */
#pragma once

#include "cli/trace_options.h"

/* Attaches, traces until it is time to stop, and sums up. Returns an enum cli_exit. */
int trace_session_run(const struct trace_options *options);
