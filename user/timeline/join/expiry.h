/* Ends exchanges for reasons other than their own: a timer, a loss, or the end of the trace. */
#pragma once

#include "timeline/join/joiner.h"

/* Writes the requests that have waited long enough for their sender, or been open for too long. */
void expiry_tick(struct joiner *joiner);

/* Writes every pending request as it stands. */
void expiry_write_all(struct joiner *joiner);

/* Writes the pending requests that have ended, and gives up everything else as lost. */
void expiry_discard_all(struct joiner *joiner);
