/* Takes up a request as the parser gets through it, in the way that its role calls for. */
#pragma once

#include "timeline/join/joiner.h"

void intake_begin(struct joiner *joiner, struct exchange *exchange);

/* Its head is whole. `thread` moved the last of it. */
void intake_head(struct joiner *joiner, struct exchange *exchange, uint64_t thread);

/* Whether a join will need the hash of its body. */
bool intake_needs_hash(const struct exchange *exchange);

/* Its body is whole. */
void intake_body(struct joiner *joiner, struct exchange *exchange);
