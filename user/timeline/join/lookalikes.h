/*
 * Identical requests that overlap wait for each other's ends to be joined to their tries. Streams
 * do not end, so each later request would be compared with them all.
 */
#pragma once

#include "timeline/join/joiner.h"

/*
 * Takes a quiet request. If it has no try yet, and it and its lookalikes are no callbacks, they are
 * all taken to be ambiguous, and it and their waiting tries are matched no further.
 */
void lookalikes_give_up(struct joiner *joiner, struct proxy_request *request);

/* Whether some try that waits for its source may be this request's. */
bool lookalikes_wait(const struct proxy_request *request);
