/* Takes up a request as the parser gets through it, in the way that its role calls for. */
#pragma once

#include "timeline/join/joiner.h"

void intake_begin(struct joiner *joiner, struct exchange *exchange);

/* Its head is whole. `thread` moved the last of it. */
void intake_head(struct joiner *joiner, struct exchange *exchange, uint64_t thread);

/* Takes an exchange that is timed from bytes that cannot be read, in place of all of these. */
void intake_opaque(struct joiner *joiner, struct exchange *exchange);
/* The server had read it with a handshake, and has only now finished that. */
void intake_again(struct joiner *joiner, struct exchange *exchange, const struct stamp *stamp);

/* Whether a join will need the hash of its body. */
bool intake_needs_hash(const struct exchange *exchange);

/* Its body is whole. */
void intake_body(struct joiner *joiner, struct exchange *exchange);
