/* Makes the two kinds of link in a callback's chain. */
#pragma once

#include "timeline/join/joiner.h"

/* Puts a try among the request's, in the order of their starts. */
void links_add_try(struct joiner *joiner, struct proxy_request *request,
		   struct upstream_try *upstream);

/* Takes a request that has begun on an inner connection, and finds the try that sent it. */
void links_find_caller(struct joiner *joiner, struct exchange *callee);
