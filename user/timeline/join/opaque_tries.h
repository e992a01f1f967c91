/*
 * Finds the request that a try forwards, where the try's bytes cannot be read. Its times and sizes
 * have to fit at both ends: it starts as the request has been read, and is large enough to hold it;
 * and it ends as the request's answer starts, and has brought enough to fill that. A proxy's other
 * traffic fits neither end by more than chance.
 */
#pragma once

#include "timeline/join/joiner.h"

/* Whether a turn that starts on this upstream connection at this time could be a try. */
bool opaque_tries_may_begin(const struct conn *conn, uint64_t start_mono_ns);

void opaque_tries_add(struct joiner *joiner, struct upstream_try *upstream);
void opaque_tries_remove(struct joiner *joiner, struct upstream_try *upstream);

/* Takes an ended request with no try. Joins the one that fits; with several, it is ambiguous. */
void opaque_tries_claim(struct joiner *joiner, struct proxy_request *request);
/* Whether the try has had no answer, and so far fits a request that has had none either. */
bool opaque_tries_is_open_for(const struct model *model, const struct proxy_request *request,
			      const struct upstream_try *upstream);
