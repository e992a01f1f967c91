/* The last word on which tries are a request's, once its proxy will make no more of them. */
#pragma once

#include "timeline/join/joiner.h"

/* Joins what can still be joined. Where doubt remains, the request is ambiguous or blind. */
void settle_request(struct joiner *joiner, struct proxy_request *request);

/* The same at every proxy along the chain that starts here. */
void settle_chain(struct joiner *joiner, struct exchange *edge);
