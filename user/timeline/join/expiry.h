/* Ends exchanges for reasons other than their own: a timer, a loss, or the end of the trace. */
#pragma once

#include "timeline/join/joiner.h"

/* Writes the requests that have waited long enough for their sender, or been open for too long. */
void expiry_tick(struct joiner *joiner);

/* Does that for one exchange. Returns whether it had been open for too long. */
bool expiry_check(struct joiner *joiner, struct exchange *exchange);

/* Writes every pending request as it stands. Like the next, it leaves out those that are packed. */
void expiry_write_all(struct joiner *joiner);

/* Writes the pending requests that have ended, and gives up everything else as lost. */
void expiry_discard_all(struct joiner *joiner);
void expiry_discard(struct joiner *joiner, struct exchange *exchange);
